"""Which input sizes to leave open."""

from collections.abc import Iterator
from typing import Any

import paddle

from hookscope._export.paddlepaddle.structure import is_float

Shapes = list[list[int]]


def _lengths(tensors: list[Any], axis_in_three: int) -> set[int]:
    """The sizes of what looks like a sequence: token ids, or a batch of rows of features."""
    tokens = {t.shape[1] for t in tensors if t.ndim == 2 and not is_float(t)}
    return (tokens | {t.shape[axis_in_three] for t in tensors if t.ndim == 3}) - {1}


def _opened(tensors: list[Any], lengths: set[int], axis_in_three: int) -> Shapes:
    batch = next((t.shape[0] for t in tensors if t.ndim > 1), None)

    def is_open(tensor: Any, axis: int) -> bool:
        size = tensor.shape[axis]
        if axis == 0:
            # A lone float is more likely a scale than a batch.
            return size == batch and not (tensor.shape == [1] and is_float(tensor))
        is_sequence_axis = axis == axis_in_three if tensor.ndim == 3 else axis >= tensor.ndim - 2
        return size in lengths and is_sequence_axis

    return [[-1 if is_open(t, a) else size for a, size in enumerate(t.shape)] for t in tensors]


def _has_channels_first(model: Any, tensors: list[Any]) -> bool:
    """Whether an input of three axes looks like a signal for the model's first layer."""
    layers = model.sublayers(include_self=True)
    first = next((layer for layer in layers if layer._parameters), None)
    if not isinstance(first, paddle.nn.Conv1D) or first._data_format != "NCL":
        return False
    return any(t.ndim == 3 and t.shape[1] == first._in_channels for t in tensors)


def plans(model: Any, tensors: list[Any]) -> Iterator[Shapes]:
    """Input shapes to trace with, from the most general to the example's own."""
    axes = (2, 1) if _has_channels_first(model, tensors) else (1, 2)
    candidates = [_opened(tensors, _lengths(tensors, axis), axis) for axis in axes]
    candidates += [_opened(tensors, set(), 1), [list(t.shape) for t in tensors]]
    for index, shapes in enumerate(candidates):
        if shapes not in candidates[:index]:
            yield shapes
