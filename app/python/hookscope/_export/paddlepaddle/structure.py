"""Tensors nested in tuples, lists, dicts and dataclasses."""

import copy
import dataclasses
import inspect
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import paddle

from hookscope._models import argument_names

_DEEPEST_HOLDER = 3


def is_tensor(item: Any) -> bool:
    return isinstance(item, paddle.Tensor | paddle.pir.Value)


def is_float(tensor: Any) -> bool:
    return "float" in str(tensor.dtype).lower()


def _children(item: Any) -> list[tuple[Any, Any]] | None:
    """Keys and items in the order of `paddle.utils.flatten`, which sorts a plain dict."""
    if type(item) is dict and all(isinstance(key, str) for key in item):
        return [(key, item[key]) for key in sorted(item)]
    if isinstance(item, dict):
        return list(item.items())
    if isinstance(item, list | tuple):
        return list(enumerate(item))
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return [(field.name, getattr(item, field.name)) for field in dataclasses.fields(item)]
    return None


def _named_leaves(item: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    children = _children(item)
    if children is None:
        yield name, item
    for key, child in children or ():
        yield from _named_leaves(child, f"{name}_{key}")


def tensors(item: Any) -> list[Any]:
    return [leaf for _, leaf in _named_leaves(item) if is_tensor(leaf)]


def map_tensors(item: Any, change: Callable[[Any], Any]) -> Any:
    """A container in which nothing changes stays the same object: its owner may append to it."""
    if is_tensor(item):
        return change(item)
    children = _children(item) or []
    mapped = [map_tensors(child, change) for _, child in children]
    if all(new is old for new, (_, old) in zip(mapped, children, strict=True)):
        return item
    if isinstance(item, tuple):
        return type(item)(*mapped) if hasattr(item, "_fields") else tuple(mapped)
    result = copy.copy(item)
    for new, (key, _) in zip(mapped, children, strict=True):
        if isinstance(result, dict | list):
            result[key] = new
        else:
            object.__setattr__(result, key, new)
    return result


def opaque_holder(item: Any, depth: int = _DEEPEST_HOLDER) -> str:
    """The class of an object in `item` that holds tensors out of reach, or nothing."""
    for _, leaf in _named_leaves(item):
        if is_tensor(leaf) or callable(leaf) or inspect.ismodule(leaf) or depth == 0:
            continue
        inside = list(getattr(leaf, "__dict__", {}).values())
        if tensors(inside) or opaque_holder(inside, depth - 1):
            return type(leaf).__name__
    return ""


def describe(item: Any) -> dict[str, Any]:
    """`item` as the manifest spells it, with the ids of its tensors still to be filled in."""
    if is_tensor(item):
        return {"value": None}
    children = _children(item)
    if children is not None and isinstance(item, list | tuple):
        return {"list": [describe(child) for _, child in children]}
    if children is not None:
        return {"dict": [[str(key), describe(child)] for key, child in children]}
    if isinstance(item, float) and not math.isfinite(item):
        return {"float": str(item)}
    if item is None or isinstance(item, bool | int | float | str):
        return {"constant": item}
    return {"constant": str(item) if isinstance(item, paddle.dtype) else f"<{type(item).__name__}>"}


def fill_in(description: Any, ids: Iterator[int]) -> Any:
    """Descriptions, perhaps in lists, with the next of `ids` for each tensor."""
    if isinstance(description, list):
        return [fill_in(item, ids) for item in description]
    if not isinstance(description, dict):
        return description
    return {
        key: next(ids) if key == "value" else fill_in(item, ids)
        for key, item in description.items()
    }


@dataclass(frozen=True)
class Call:
    """The arguments of one call."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def tensors(self) -> list[Any]:
        return tensors([self.args, list(self.kwargs.values())])

    def map(self, change: Callable[[Any], Any]) -> "Call":
        args = map_tensors(self.args, change)
        return Call(args, {key: map_tensors(item, change) for key, item in self.kwargs.items()})

    def tensor_names(self, forward: Callable[..., Any]) -> list[str]:
        """A distinct name for each tensor, after the parameter of `forward` that takes it."""
        positional = argument_names(forward, len(self.args))
        names: list[str] = []
        for key, item in [*zip(positional, self.args, strict=True), *self.kwargs.items()]:
            for path, leaf in _named_leaves(item, key):
                if is_tensor(leaf):
                    name = re.sub(r"\W", "_", path)
                    while name in names:
                        name += "_"
                    names.append(name)
        return names
