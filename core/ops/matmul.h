#pragma once

#include "core/tensor/tensor.h"

namespace hookscope::ops {

/// NumPy's `matmul`: leading axes broadcast, and a vector is a row on the left and a column on the right.
Tensor matmul(const Tensor& a, const Tensor& b);
/// `alpha * matmul(a, b) + beta * addend`. The addend may be undefined, and broadcasts to the product's shape.
/// With a `beta` of 0 its values do not count, not even NaN.
Tensor matmulAdd(const Tensor& a, const Tensor& b, const Tensor& addend, double alpha = 1, double beta = 1);
/// `x weightᵀ + bias`. The bias may be undefined.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias);

}  // namespace hookscope::ops
