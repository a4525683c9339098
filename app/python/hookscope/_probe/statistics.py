"""The ten numbers that describe a tensor, reduced on its device without waiting for it."""

import math
from typing import Any, NamedTuple

from hookscope._probe.arrays import Arrays

ROW = ("count", "nan", "inf", "zeros", "min", "max", "mean", "std", "norm", "smallest")
# A block needs about five temporaries of its size, which a job's device may barely have room for.
_BLOCK = 1 << 24


class _Block(NamedTuple):
    """`mean` and `squares`, the squared deviations, are of the values divided by `peak`."""

    finite: float
    nan: float
    nonzero: float
    low: float
    high: float
    smallest: float
    peak: float
    mean: float
    squares: float


def reduce(arrays: Arrays, flat: Any) -> Any:
    """A short vector, still on the device, for `finish`."""
    size = flat.shape[0]
    if size <= _BLOCK:
        return _reduce_block(arrays, flat)
    starts = range(0, size, _BLOCK)
    return arrays.lib.concat([_reduce_block(arrays, flat[i : i + _BLOCK]) for i in starts])


def _reduce_block(arrays: Arrays, flat: Any) -> Any:
    lib = arrays.lib
    is_narrow = arrays.dtype_of(flat) in ("float16", "bfloat16", "float32")
    x = arrays.widened(flat) if is_narrow else arrays.exact(flat)
    finite = lib.isfinite(x)
    zero = lib.zeros_like(x[0])
    infinity = zero + math.inf
    clean = lib.where(finite, x, zero)
    magnitudes = lib.abs(clean)
    is_set = magnitudes > 0
    # Scaled by the peak, so that the squares neither overflow nor vanish.
    peak = magnitudes.max()
    peak = lib.where(peak > 0, peak, zero + 1)
    scaled = clean / peak
    count = finite.sum()
    mean = scaled.sum() / arrays.cast(count, arrays.dtype_of(x))
    deviations = lib.where(finite, scaled - mean, zero)
    counts = [count, lib.isnan(x).sum(), is_set.sum()]
    reals = [
        lib.where(finite, x, infinity).min(),
        lib.where(finite, x, -infinity).max(),
        lib.where(is_set, magnitudes, infinity).min(),
        peak,
        mean,
        (deviations * deviations).sum(),
    ]
    return lib.concat([arrays.exact(lib.stack(counts)), arrays.exact(lib.stack(reals))])


def finish(count: int, reduced: list[float]) -> list[float]:
    width = len(_Block._fields)
    blocks = [_Block(*reduced[i : i + width]) for i in range(0, len(reduced), width)]
    finite, nan = sum(b.finite for b in blocks), sum(b.nan for b in blocks)
    counts = [count, nan, count - finite - nan, finite - sum(b.nonzero for b in blocks)]
    peak = max((b.peak for b in blocks if b.nonzero), default=0)
    if peak == 0:
        return counts + [0.0] * 6
    scaled = [(b, b.peak / peak if b.nonzero else 0) for b in blocks if b.finite]
    mean = sum(b.finite * b.mean * share for b, share in scaled) / finite
    squares = sum(
        b.squares * share**2 + b.finite * (b.mean * share - mean) ** 2 for b, share in scaled
    )
    spread = math.sqrt(squares / finite)
    norm = math.sqrt(squares + mean * mean * finite)
    low, high = min(b.low for b in blocks), max(b.high for b in blocks)
    smallest = min(b.smallest for b in blocks)
    return [*counts, low, high, mean * peak, spread * peak, norm * peak, smallest]
