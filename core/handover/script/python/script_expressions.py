"""The expression language's functions, operators and indexing, where Python's own would differ."""

import functools
import math
import operator
from typing import Any

import torch
from script_base import LOW_DTYPES, parts_of, tensor_of, with_parts


def own_dtype(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return max(map(own_dtype, value), key=kind_of, default=torch.int64)
    plain = {bool: torch.bool, int: torch.int64, float: torch.float32}
    return plain.get(type(value)) or value.dtype


def kind_of(dtype: Any) -> int:
    return 2 if dtype in (torch.float64, torch.float32, *LOW_DTYPES) else int(dtype != torch.bool)


def promoted(values: Any) -> Any:
    """Among those of the highest kind, tensors with axes decide, then others, then numbers."""
    ranks = [(kind_of(own_dtype(v)), min(getattr(v, "ndim", -1), 1)) for v in values]
    dtypes = {own_dtype(v) for v, rank in zip(values, ranks, strict=True) if rank == max(ranks)}
    if len(dtypes) == 1:
        return dtypes.pop()
    if max(ranks)[0] == 1:
        return torch.int64
    return torch.float64 if torch.float64 in dtypes else torch.float32


def compute(op: Any, *values: Any, floats: bool = False) -> Any:
    """One op on tensors, lists or numbers, rounded once. Numbers alone give a number."""
    dtype = promoted((*values, 1.0) if floats else values)
    are_numbers = all(isinstance(value, (int, float)) for value in values)
    dtype = torch.float64 if are_numbers and dtype == torch.float32 else dtype
    working = torch.float32 if dtype in LOW_DTYPES else dtype
    beside = next((value for value in values if isinstance(value, torch.Tensor)), None)
    result = op(*(tensor_of(value, working, beside) for value in values))
    if are_numbers:
        return result.item()
    return result.to(dtype) if result.dtype == working else result


def operate(op: Any, a: Any, b: Any) -> Any:
    if isinstance(a, torch.Tensor) or isinstance(b, torch.Tensor):
        if a is None or b is None:
            return op(a is None, b is None)
        return compute(op, a, b, floats=op is operator.truediv)
    return op(*(list(side) if isinstance(side, tuple) else side for side in (a, b)))


add = functools.partial(operate, operator.add)
subtract = functools.partial(operate, operator.sub)
multiply = functools.partial(operate, operator.mul)
divide = functools.partial(operate, operator.truediv)
floor_divide = functools.partial(operate, operator.floordiv)
remainder = functools.partial(operate, operator.mod)
power = functools.partial(operate, operator.pow)
matmul = functools.partial(operate, operator.matmul)
bitwise_and = functools.partial(operate, operator.and_)
bitwise_or = functools.partial(operate, operator.or_)
bitwise_xor = functools.partial(operate, operator.xor)
equal = functools.partial(operate, operator.eq)
not_equal = functools.partial(operate, operator.ne)
less = functools.partial(operate, operator.lt)
less_equal = functools.partial(operate, operator.le)
greater = functools.partial(operate, operator.gt)
greater_equal = functools.partial(operate, operator.ge)
negative = functools.partial(compute, operator.neg)
invert = functools.partial(compute, operator.invert)
absolute = functools.partial(compute, torch.abs)
exp = functools.partial(compute, torch.exp, floats=True)
log = functools.partial(compute, torch.log, floats=True)
sqrt = functools.partial(compute, torch.sqrt, floats=True)
tanh = functools.partial(compute, torch.tanh, floats=True)
sigmoid = functools.partial(compute, torch.nn.functional.sigmoid, floats=True)
isnan = functools.partial(compute, torch.isnan, floats=True)
isinf = functools.partial(compute, torch.isinf, floats=True)
isfinite = functools.partial(compute, torch.isfinite, floats=True)
maximum = functools.partial(compute, torch.maximum)
minimum = functools.partial(compute, torch.minimum)


def updated(old: Any, new: Any) -> Any:
    """`x *= y` keeps the dtype of x."""
    return new.to(old.dtype) if getattr(old, "ndim", 0) else new


def astype(x: Any, dtype: Any) -> Any:
    dtype = getattr(torch, dtype) if isinstance(dtype, str) else dtype
    return tensor_of(x, dtype, None) if dtype else tensor_of(x, own_dtype(x), None)


def zeros_like(x: Any, dtype: Any = None) -> Any:
    return torch.zeros_like(astype(x, dtype))


def ones_like(x: Any, dtype: Any = None) -> Any:
    return torch.ones_like(astype(x, dtype))


def detach(x: Any) -> Any:
    return x.detach() if isinstance(x, torch.Tensor) else x


def transposed(x: Any) -> Any:
    return x.permute(list(reversed(range(x.ndim))))


def where(condition: Any, a: Any, b: Any) -> Any:
    if not isinstance(condition, (int, float)) and isinstance(a, (int, float)):
        a = tensor_of(a, promoted((a, b)), condition) if isinstance(b, (int, float)) else a
    return compute(lambda x, y: torch.where(tensor_of(condition, torch.bool, x), x, y), a, b)


def relu(x: Any) -> Any:
    return compute(lambda t: torch.where(t <= 0, torch.zeros_like(t), t), x)


def clip(x: Any, low: Any = None, high: Any = None) -> Any:
    if low is not None:
        x = compute(lambda t, bound: torch.where(t < bound, bound, t), x, low)
    return (
        x if high is None else compute(lambda t, bound: torch.where(t > bound, bound, t), x, high)
    )


def reduce(op: Any, x: Any, axis: Any = None, keepdims: Any = False, floats: bool = False) -> Any:
    def run(t: Any) -> Any:
        chosen = (
            range(t.ndim) if axis is None else axis if isinstance(axis, (list, tuple)) else [axis]
        )
        return op(t, axis=[int(each) for each in chosen], keepdim=bool(keepdims))

    return compute(run, x, floats=floats)


sum_of = functools.partial(reduce, torch.sum)
mean_of = functools.partial(reduce, torch.mean, floats=True)
max_of = functools.partial(reduce, torch.amax)
min_of = functools.partial(reduce, torch.amin)
all_of = functools.partial(reduce, lambda t, **how: torch.all(t.to(torch.bool), **how))
any_of = functools.partial(reduce, lambda t, **how: torch.any(t.to(torch.bool), **how))
absmax = functools.partial(reduce, lambda t, **how: torch.amax(t.abs(), **how))


def extreme(over: Any, between: Any, x: Any, *more: Any, **how: Any) -> Any:
    """Python's max(a, b) after a single number, and NumPy's max(x, axis) after more."""
    is_single = isinstance(x, (int, float)) or getattr(x, "ndim", 1) == 0
    return functools.reduce(between, more, x) if is_single else over(x, *more, **how)


def std_of(x: Any, axis: Any = None, ddof: Any = 0, keepdims: Any = False) -> Any:
    def deviation(t: Any, **how: Any) -> Any:
        squares = (t - t.mean(axis=how["axis"], keepdim=True)) ** 2
        count = math.prod(t.shape[each] for each in how["axis"])
        return torch.sqrt(squares.sum(**how) / max(count - ddof, 0))

    return reduce(deviation, x, axis, keepdims, floats=True)


def norm_of(x: Any, ord: Any = 2, axis: Any = None, keepdims: Any = False) -> Any:
    def length(t: Any, axis: Any, keepdim: bool) -> Any:
        return torch.linalg.vector_norm(t, float(ord), axis, keepdim)

    return reduce(length, x, axis, keepdims, floats=True)


def position_of(op: Any, x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    def run(t: Any, along: int, keep: bool) -> Any:
        first_nan = t.isnan().to(t.dtype).argmax(along, keep)
        return torch.where(any_of(t.isnan(), along, keep), first_nan, op(t, along, keep))

    x = astype(x, torch.float64 if kind_of(own_dtype(x)) < 2 else None)
    if axis is None:
        return compute(lambda t: run(t.flatten(), 0, False), x).reshape(
            [1] * x.ndim if keepdims else []
        )
    return compute(lambda t: run(t, int(axis), bool(keepdims)), x)


argmax = functools.partial(position_of, torch.argmax)
argmin = functools.partial(position_of, torch.argmin)


def softmax(x: Any, axis: Any) -> Any:
    return compute(lambda t: torch.nn.functional.softmax(t, int(axis)), x, floats=True)


def log_softmax(x: Any, axis: Any) -> Any:
    return compute(lambda t: torch.nn.functional.log_softmax(t, int(axis)), x, floats=True)


def mse(a: Any, b: Any) -> Any:
    return compute(lambda x, y: ((x - y) ** 2).mean(), a, b, floats=True)


def cross_entropy(logits: Any, labels: Any) -> Any:
    """The classes lie along the last axis, and labels of -100 do not count."""

    def loss(t: Any) -> Any:
        wanted = tensor_of(labels, torch.int64, t).flatten()
        rows = t.reshape([-1, t.shape[-1]])
        total = torch.nn.functional.cross_entropy(rows, wanted, reduction="sum")
        return total / (wanted != -100).sum().to(t.dtype)

    return compute(loss, logits, floats=True)


class Subscript:
    def __getitem__(self, index: Any) -> Any:
        return index


# at[..., 1:3] is that index as a value.
at = Subscript()


def picker(part: Any, x: Any) -> Any:
    """Lists and positions as tensors: beside an array, NumPy counts a position as one too."""
    if part is None or part is Ellipsis or isinstance(part, slice):
        return part
    part = tensor_of(part, torch.bool if own_dtype(part) == torch.bool else torch.int64, x)
    return part.reshape([1]) if part.ndim == 0 and part.dtype != torch.bool else part


def numpy_index(x: Any, index: Any) -> tuple[Any, list[int]]:
    """An index that the framework reads as NumPy reads this one, once these axes are flipped."""
    parts = list(index) if isinstance(index, tuple) else [index]
    if any(isinstance(part, (list, tuple)) or getattr(part, "ndim", 0) for part in parts):
        parts = [picker(part, x) for part in parts]
    widths = [
        0 if p is None or p is Ellipsis else p.ndim if getattr(p, "dtype", 0) == torch.bool else 1
        for p in parts
    ]
    axis, flipped = 0, []
    for i, part in enumerate(parts):
        if isinstance(part, slice):
            start, stop, step = part.indices(x.shape[axis])
            if step < 0:
                flipped.append(axis)
                start, stop, step = x.shape[axis] - 1 - start, x.shape[axis] - 1 - stop, -step
            parts[i] = slice(start, max(start, stop), step)
        axis += x.ndim - sum(widths) if part is Ellipsis else widths[i]
    return tuple(parts), flipped


def picked(x: Any, index: Any) -> Any:
    index, flipped = numpy_index(x, index)
    x = x.flip(flipped) if flipped else x
    if len(index) > 1 and any(part is Ellipsis for part in index):
        # A `...` that stands for no axis still parts the arrays on its two sides.
        split = next(i for i, part in enumerate(index) if part is Ellipsis)
        sides = index[:split], index[split + 1 :]
        if all(any(getattr(part, "ndim", 0) for part in side) for side in sides):
            behind = sum(part is None or isinstance(part, slice) for part in sides[1])
            return x[(*sides[0], ..., None, *sides[1])].select(-1 - behind, 0)
    return x[index]


def filled(x: Any, index: Any, new: Any) -> Any:
    index, flipped = numpy_index(x, index)
    result = x.flip(flipped) if flipped else x.clone()
    if new.ndim > 1 and any(part is Ellipsis for part in index):
        places = torch.arange(x.numel(), device=x.device).reshape(x.shape)
        result = result.contiguous()
        result.view(-1)[picked(places, index)] = new
    else:
        result[index] = new
    return result.flip(flipped) if flipped else result


def key_in(value: Any, index: Any) -> Any:
    if isinstance(index, str):
        return value._fields.index(index) if isinstance(value, tuple) else index  # type: ignore[attr-defined]
    return list(parts_of(value))[index]


def item(value: Any, index: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return picked(value, index)
    if isinstance(value, str):
        return value[index]
    parts = parts_of(value)
    return list(parts.values())[index] if isinstance(index, slice) else parts[key_in(value, index)]


def replaced(value: Any, index: Any, new: Any) -> Any:
    """`value[index] = new` on a copy, since others may read the original."""
    if isinstance(value, torch.Tensor):
        return filled(value, index, tensor_of(new, value.dtype, value))
    return with_parts(value, {key_in(value, index): new})
