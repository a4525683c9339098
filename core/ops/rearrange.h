#pragma once

#include "core/tensor/tensor.h"

/// Ops that move or repeat elements, and are more than one strided view.
namespace hookscope::ops {

Tensor flip(const Tensor& x, const Ints& axes);
Tensor roll(const Tensor& x, int64_t axis, int64_t shift);
/// Whole copies along each axis. The shorter of shape and counts is led by ones.
Tensor tile(const Tensor& x, Ints counts);
/// Each slice along the axis, as often as its count says. One count serves all.
Tensor repeatInterleave(const Tensor& x, int64_t axis, const Tensor& counts);
/// Windows that slide along the axis, which then counts them; their elements make a new last axis.
Tensor slidingWindows(const Tensor& x, int64_t axis, int64_t size, int64_t step);
/// Reads `x`, taken as flat and row-major, at these strides.
Tensor asStrided(const Tensor& x, const Shape& shape, const Ints& strides, int64_t offset);
/// A copy of `x` with `values` where asStrided() would read.
Tensor assignStrided(const Tensor& x, const Shape& shape, const Ints& strides, int64_t offset, const Tensor& values);

/// Zeroes what lies above, or below, a diagonal of the last two axes.
Tensor lowerTriangle(const Tensor& x, int64_t offset = 0);
Tensor upperTriangle(const Tensor& x, int64_t offset = 0);
/// The inverse of diagonal(), with zeros elsewhere. The axes are the result's.
Tensor embedDiagonal(const Tensor& x, int64_t offset, int64_t rowAxis, int64_t columnAxis);

}  // namespace hookscope::ops
