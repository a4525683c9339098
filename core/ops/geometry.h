#pragma once

#include "core/tensor/tensor.h"

namespace hookscope::ops {

/// Between each row of [..., P, M] and each row of [..., R, M], as [..., P, R].
Tensor distancesBetweenRows(const Tensor& a, const Tensor& b, double order);
/// The vector product along an axis of size 3.
Tensor cross(const Tensor& a, const Tensor& b, int64_t axis);

}  // namespace hookscope::ops
