#pragma once

#include "core/tensor/tensor.h"

namespace hookscope::compare {

/// How far one tensor is from another. Two NaNs are equal, as are two like infinities and two mask values.
struct Difference {
  /// The largest difference as a share of the first tensor's largest value. It is infinite if the shapes differ or
  /// there are `unlikeNonFinite` elements, and 1 for integers that differ anywhere.
  double error = 0;
  double largest = 0;  ///< Among the elements that are finite in both.
  double norm = 0;     ///< Of the difference, as a share of the first tensor's.
  /// Elements that are NaN or infinite in one tensor, and not the same in the other.
  int64_t unlikeNonFinite = 0;
  bool shapesDiffer = false;
};

/// Errors are shares of `leastScale` if the first tensor's values are smaller.
Difference differenceBetween(const Tensor& first, const Tensor& second, double leastScale = 0);

/// The same elements in the same order, but for how the leading axes are grouped.
bool areComparable(const Shape& a, const Shape& b);

}  // namespace hookscope::compare
