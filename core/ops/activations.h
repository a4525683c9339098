#pragma once

#include "core/tensor/tensor.h"

namespace hookscope::ops {

Tensor relu(const Tensor& x);
Tensor leakyRelu(const Tensor& x, double slope);
/// leakyRelu() with slopes that are broadcast against `x`.
Tensor prelu(const Tensor& x, const Tensor& slopes);
Tensor gelu(const Tensor& x);
Tensor geluTanh(const Tensor& x);
Tensor silu(const Tensor& x);
Tensor mish(const Tensor& x);
/// scale * (x if x > 0, else alpha * (exp(inputScale * x) - 1))
Tensor elu(const Tensor& x, double alpha, double scale = 1, double inputScale = 1);
/// Linear where beta * x is above the threshold.
Tensor softplus(const Tensor& x, double beta = 1, double threshold = 20);
Tensor logSigmoid(const Tensor& x);
/// Unlike clamp(), it gives no gradient at the bounds.
Tensor hardtanh(const Tensor& x, double low, double high);
Tensor hardsigmoid(const Tensor& x);
Tensor hardswish(const Tensor& x);
Tensor hardshrink(const Tensor& x, double lambda);
Tensor softshrink(const Tensor& x, double lambda);
/// `value` where x is at most the limit.
Tensor threshold(const Tensor& x, double limit, double value);
/// The first half of the axis, times the sigmoid of the second.
Tensor glu(const Tensor& x, int64_t axis);

}  // namespace hookscope::ops
