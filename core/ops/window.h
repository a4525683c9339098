#pragma once

#include "core/tensor/tensor.h"

namespace hookscope::ops {

/// A window that slides over the last axes of a tensor. An empty list means no padding, or steps of 1,
/// and a list of one holds for every axis.
struct Window {
  Ints kernel;
  Ints stride;
  Ints dilation;
  Ints padBefore;
  Ints padAfter;

  /// Checked, and with `axes` numbers in every list.
  Window completed(int axes) const;

  // The rest are for a completed window.
  int axes() const { return static_cast<int>(kernel.size()); }
  /// From its first tap to its last.
  int64_t reach(int axis) const { return (kernel[axis] - 1) * dilation[axis] + 1; }
  /// How many places it takes along each axis. With `roundUp` the last may hang over the padded end,
  /// if it starts before the padding there.
  Shape placesIn(const Shape& sizes, bool roundUp = false) const;
  /// Padded so that it takes ceil(size / stride) places. An odd element goes after, or before if `oddFirst`.
  Window paddedToSame(const Shape& sizes, bool oddFirst = false) const;
};

/// `values` with one number an axis. `what` names it in the error.
Ints perAxis(const Ints& values, int axes, int64_t fallback, const char* what);
/// The last `axes` sizes.
Shape lastSizes(const Shape& shape, int axes);
/// `shape` with its last sizes replaced.
Shape withLastSizes(Shape shape, const Shape& sizes);

/// Dense, with axis 1 running fastest.
Ints channelsLastStrides(const Shape& shape);
bool isChannelsLast(const Tensor& x);
/// Itself or a copy, without a gradient.
Tensor toChannelsLast(const Tensor& x);

}  // namespace hookscope::ops
