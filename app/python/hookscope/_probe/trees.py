"""Tensors nested in tuples, lists, dicts and dataclasses."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

_DEEPEST = 32  # A container may hold itself.


def named_items(value: Any) -> dict[Any, Any] | None:
    """The items of a container that has names for them."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def items_of(value: Any) -> list[Any] | None:
    """None for what is no container."""
    if isinstance(value, tuple | list):
        return list(value)
    named = named_items(value)
    return None if named is None else list(named.values())


def with_items(container: Any, items: list[Any]) -> Any:
    """A container of the same class with other items."""
    if isinstance(container, tuple | list):
        kind: Any = type(container)
        return kind(*items) if hasattr(container, "_fields") else kind(items)
    changed = copy.copy(container)
    for key, item in zip(named_items(container) or (), items, strict=True):
        if isinstance(container, Mapping):
            changed[key] = item
        else:
            object.__setattr__(changed, key, item)
    return changed


def tensors_in(value: Any, tensor_class: type, depth: int = 0) -> Iterator[Any]:
    if isinstance(value, tensor_class):
        yield value
    elif depth < _DEEPEST:
        for item in items_of(value) or ():
            yield from tensors_in(item, tensor_class, depth + 1)


def map_tensors(value: Any, tensor_class: type, change: Callable[[Any], Any]) -> Any:
    """Containers without a tensor are handed back as they are."""
    if isinstance(value, tensor_class):
        return change(value)
    if next(tensors_in(value, tensor_class), None) is None:
        return value
    items = [map_tensors(item, tensor_class, change) for item in items_of(value) or ()]
    return with_items(value, items)
