#pragma once

#include "core/tensor/tensor.h"

/// The rarer element-wise functions.
namespace hookscope::ops {

Tensor erfinv(const Tensor& x);
Tensor lgamma(const Tensor& x);
Tensor digamma(const Tensor& x);
/// log(x / (1 - x))
Tensor logit(const Tensor& x);
/// sin(πx) / (πx)
Tensor sinc(const Tensor& x);
Tensor signBit(const Tensor& x);

Tensor atan2(const Tensor& a, const Tensor& b);
Tensor hypot(const Tensor& a, const Tensor& b);
Tensor logAddExp(const Tensor& a, const Tensor& b);
/// a * log(b), and 0 where a is.
Tensor xlogy(const Tensor& a, const Tensor& b);
Tensor copySign(const Tensor& magnitude, const Tensor& sign);

Tensor lerp(const Tensor& from, const Tensor& to, const Tensor& weight);
Tensor nanToNum(const Tensor& x, double nan, double positiveInfinity, double negativeInfinity);
Tensor isClose(const Tensor& a, const Tensor& b, double relative, double absolute, bool nanEqualsNan);

}  // namespace hookscope::ops
