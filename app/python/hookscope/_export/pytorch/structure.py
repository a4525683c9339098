"""Nested arguments and results: their leaves, and plain copies that `torch.export` can save."""

import copy
import dataclasses
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import torch
from torch.utils import _pytree as pytree

_SEARCH_DEPTH = 4


class SideChannel:
    """Marks an object whose tensors are inputs and outputs of the whole model by another way.

    Modules that are handed one keep their signature, in which it is a label.
    """


def _children(value: Any) -> dict[Any, Any] | list[Any] | None:
    """The parts of a container, or None for a leaf."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (tuple, list)):
        return list(value)
    if type(value) in pytree.SUPPORTED_NODES:
        return list(pytree.SUPPORTED_NODES[type(value)].flatten_fn(value)[0])
    if dataclasses.is_dataclass(value) and not isinstance(value, torch.nn.Module):
        fields = {
            field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)
        }
        # One without tensors is a configuration, whose many fields would only be clutter.
        return fields if holds_tensors(fields) else None
    return None


def _rebuilt(value: Any, children: dict[Any, Any] | list[Any]) -> Any:
    if isinstance(children, dict):
        if isinstance(value, Mapping) and not isinstance(value, MutableMapping):
            return children
        result = copy.copy(value)
        for key, child in children.items():
            if isinstance(result, MutableMapping):
                result[key] = child
            else:
                object.__setattr__(result, key, child)
        return result
    if isinstance(value, (tuple, list)):
        return getattr(value, "_make", type(value))(children)
    node = pytree.SUPPORTED_NODES[type(value)]
    return node.unflatten_fn(children, node.flatten_fn(value)[1])


def _values(children: dict[Any, Any] | list[Any]) -> list[Any]:
    return list(children.values()) if isinstance(children, dict) else children


def leaves(value: Any) -> list[Any]:
    children = _children(value)
    if children is None:
        return [value]
    return [leaf for child in _values(children) for leaf in leaves(child)]


def tensors(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, torch.Tensor)]


def map_tensors(value: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """`value` with its tensors changed. A container in which nothing changes is not copied."""
    children = _children(value)
    if children is None:
        return change(value) if isinstance(value, torch.Tensor) else value
    before = _values(children)
    after = [map_tensors(child, change) for child in before]
    if all(new is old for new, old in zip(after, before, strict=True)):
        return value
    is_dict = isinstance(children, dict)
    return _rebuilt(value, dict(zip(children, after, strict=True)) if is_dict else after)


def plain(value: Any) -> Any:
    """`value` in tuples, lists and dicts, with a label for each leaf that a file cannot hold."""
    children = _children(value)
    if isinstance(children, dict):
        return {k if type(k) in (str, int) else str(k): plain(v) for k, v in children.items()}
    if children is not None:
        return (list if isinstance(value, list) else tuple)(map(plain, children))
    if isinstance(value, torch.Tensor) or value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, (torch.SymInt, torch.SymFloat, torch.SymBool)):
        return "<depends on the input size>"
    if isinstance(value, (torch.dtype, torch.device)):
        return str(value)
    return f"<{type(value).__name__}>"


def holds_tensors(value: Any, depth: int = _SEARCH_DEPTH) -> bool:
    """Whether tensors other than a module's own weights can be reached from `value`."""
    if isinstance(value, torch.Tensor):
        return True
    if depth == 0 or isinstance(value, (torch.nn.Module, type, SideChannel)):
        return False
    if isinstance(value, (tuple, list)):
        return any(holds_tensors(part, depth - 1) for part in value)
    parts = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return any(holds_tensors(part, depth - 1) for part in parts.values())


def opaque_holder(value: Any) -> str | None:
    """The class of the first object in `value` that hides tensors from flattening."""
    for leaf in leaves(value):
        if not isinstance(leaf, torch.Tensor) and holds_tensors(leaf):
            return type(leaf).__name__
    return None


@dataclasses.dataclass(frozen=True)
class Inputs:
    """The arguments of one call of the model."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def tensors(self) -> list[torch.Tensor]:
        return tensors((self.args, self.kwargs))

    def map(self, change: Callable[[torch.Tensor], torch.Tensor]) -> "Inputs":
        return Inputs(*map_tensors((self.args, self.kwargs), change))

    def plain(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return plain(self.args), plain(self.kwargs)
