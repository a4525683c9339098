"""The ten numbers that describe a tensor, reduced on its device without waiting for it."""

import math
from typing import Any

from hookscope._probe.arrays import Arrays

ROW = ("count", "nan", "inf", "zeros", "min", "max", "mean", "std", "norm", "smallest")


def reduce(arrays: Arrays, flat: Any) -> Any:
    """A short vector, still on the device, for `finish`."""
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
    finite, nan, nonzero, low, high, smallest, peak, mean, squares = reduced
    counts = [count, nan, count - finite - nan, finite - nonzero]
    if nonzero == 0:
        return counts + [0.0] * 6
    spread = math.sqrt(squares / finite)
    norm = math.sqrt(squares + mean * mean * finite)
    return [*counts, low, high, mean * peak, spread * peak, norm * peak, smallest]
