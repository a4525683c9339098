#pragma once

#include "core/tensor/tensor.h"

namespace hookscope::ops {

/// Booleans and integers give int64.
Tensor cumSum(const Tensor& x, int64_t axis);
Tensor cumProd(const Tensor& x, int64_t axis);
Tensor logCumSumExp(const Tensor& x, int64_t axis);
/// The position of the largest, or smallest, value so far: the last of equals.
Tensor argCumExtreme(const Tensor& x, int64_t axis, bool largest);
/// Each element less the one before it; for booleans, whether they differ.
Tensor difference(const Tensor& x, int64_t axis);

}  // namespace hookscope::ops
