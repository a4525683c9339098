"""Subscripts with NumPy's meaning, from which each framework departs in its own way."""

import math
from typing import Any

import numpy as np

from hookscope._errors import suggestion
from hookscope._probe import dtypes, trees
from hookscope._probe.expression.operators import filled_like
from hookscope._probe.expression.values import Values, is_number
from hookscope._probe.problems import HookError


def _items(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def _is_basic(item: Any) -> bool:
    if isinstance(item, slice):
        return item.step is None or item.step > 0
    return item is Ellipsis or type(item) is int


def _on_host(values: Values, index: Any) -> tuple[Any, ...]:
    def picker(item: Any) -> Any:
        if item is None or item is Ellipsis or isinstance(item, slice | int):
            return item
        tensor = values.tensor(item)
        if dtypes.is_float(values.arrays.dtype_of(tensor)):
            raise HookError(f"an index must hold integers or booleans, not {values.describe(item)}")
        return values.arrays.to_numpy(tensor)

    return tuple(picker(item) for item in _items(index))


def _picked_shape(tensor: Any, index: tuple[Any, ...]) -> list[int]:
    """Also checks the index, since a bad one would be fatal on a GPU."""
    return list(np.broadcast_to(False, tuple(tensor.shape))[index].shape)


def _gather(values: Values, tensor: Any, places: Any) -> Any:
    arrays = values.arrays
    if places.size == 0:
        empty = arrays.from_numpy(np.zeros(places.shape, np.float32), tensor)
        return arrays.cast(empty, arrays.dtype_of(tensor))
    picks = arrays.from_numpy(places.reshape(-1), tensor)
    return values.apply(lambda x: x.reshape([-1])[picks].reshape(list(places.shape)), tensor)


def _tensor_item(values: Values, tensor: Any, index: Any) -> Any:
    host = _on_host(values, index)
    if all(map(_is_basic, host)) and 0 not in _picked_shape(tensor, host):
        return tensor[host]
    positions = np.arange(math.prod(tensor.shape)).reshape(tuple(tensor.shape))
    return _gather(values, tensor, np.asarray(positions[host]))


def _is_whole_mask(values: Values, tensor: Any, index: Any) -> bool:
    is_mask = values.is_tensor(index) and values.arrays.dtype_of(index) == "bool"
    return is_mask and index.shape == tensor.shape


def _tensor_with(values: Values, tensor: Any, index: Any, value: Any) -> Any:
    arrays, lib = values.arrays, values.lib
    dtype = arrays.dtype_of(tensor)
    if is_number(value):
        value = filled_like(values, values.tensor(0, tensor), value, dtype)
    value = arrays.cast(values.tensor(value, tensor), dtype)
    if not value.shape and _is_whole_mask(values, tensor, index):
        return values.apply(lambda new, old: lib.where(index, new, old), value, tensor)

    host = _on_host(values, index)
    picked, shape = _picked_shape(tensor, host), list(value.shape)
    while len(shape) > len(picked) and shape[0] == 1:
        del shape[0]
    sizes = zip(reversed(shape), reversed(picked), strict=False)
    if len(shape) > len(picked) or any(size not in (1, wanted) for size, wanted in sizes):
        raise HookError(f"{values.describe(value)} does not fit in a slice of shape {picked}")
    if math.prod(picked) == 0:
        return tensor
    if all(map(_is_basic, host)):
        changed = arrays.widened(tensor).clone()
        changed[host] = lib.broadcast_to(arrays.widened(value).reshape(shape), picked)
        return arrays.cast(changed, dtype)
    sources = np.full(tuple(tensor.shape), -1)
    sources[host] = np.arange(math.prod(shape)).reshape(shape)
    is_set = arrays.from_numpy(np.asarray(sources >= 0), tensor)
    spread = _gather(values, value, np.asarray(sources.clip(0)))
    return values.apply(lambda new, old: lib.where(is_set, new, old), spread, tensor)


def _position(values: Values, container: Any, count: int, index: Any) -> int:
    if isinstance(index, tuple | slice) or index is Ellipsis:
        raise HookError(
            f"{values.describe(container)} takes one position or key, and is not a tensor. "
            "Pick a tensor from it first, as in output[0][..., 3]."
        )
    if isinstance(index, str):
        keys = [str(key) for key in trees.named_items(container) or ()]
        if index not in keys:
            missing = f"there is no key '{index}' in {values.describe(container)}."
            raise HookError(missing + suggestion(index, keys))
        return keys.index(index)
    position = values.integer(index, "a position")
    if not -count <= position < count:
        raise HookError(f"position {position} is outside {values.describe(container)}")
    return position


def _container_items(values: Values, container: Any) -> list[Any]:
    items = trees.items_of(container)
    if items is None:
        raise HookError(f"{values.describe(container)} cannot be indexed")
    return items


def item_of(values: Values, container: Any, index: Any) -> Any:
    if values.is_tensor(container):
        return _tensor_item(values, container, index)
    items: Any = container if isinstance(container, str) else _container_items(values, container)
    if isinstance(index, slice):
        return tuple(items[index]) if isinstance(container, tuple) else items[index]
    return items[_position(values, container, len(items), index)]


def with_item(values: Values, container: Any, index: Any, value: Any) -> Any:
    """A changed copy. A plain dict, such as `kwargs`, also takes a new key."""
    if values.is_tensor(container):
        return _tensor_with(values, container, index, value)
    if type(container) is dict and isinstance(index, str):
        return {**container, index: value}
    items = _container_items(values, container)
    items[_position(values, container, len(items), index)] = value
    return trees.with_items(container, items)
