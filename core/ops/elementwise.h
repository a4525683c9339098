#pragma once

#include "core/tensor/tensor.h"

namespace hookscope::ops {

/// PyTorch's `result_type`: numbers and 0-d tensors widen only the kind (bool, integer, float).
/// Undefined tensors are skipped. Where all operands are numbers, element-wise results are numbers too.
DType resultType(const Tensors& operands);

/// A real conversion, which rounds. The same dtype gives back `x` itself.
Tensor cast(const Tensor& x, DType dtype);
/// Like cast, but a 16-bit result is only labelled so, as the results of other ops are.
Tensor castUnrounded(const Tensor& x, DType dtype);

Tensor add(const Tensor& a, const Tensor& b);
Tensor sub(const Tensor& a, const Tensor& b);
Tensor mul(const Tensor& a, const Tensor& b);
/// True division.
Tensor div(const Tensor& a, const Tensor& b);
Tensor floorDivide(const Tensor& a, const Tensor& b);
/// With the divisor's sign, as in Python.
Tensor remainder(const Tensor& a, const Tensor& b);
/// Rounds towards zero, and its remainder has the dividend's sign, as in C.
Tensor truncDivide(const Tensor& a, const Tensor& b);
Tensor fmod(const Tensor& a, const Tensor& b);
Tensor pow(const Tensor& a, const Tensor& b);
Tensor maximum(const Tensor& a, const Tensor& b);
Tensor minimum(const Tensor& a, const Tensor& b);
/// Either bound may be undefined.
Tensor clamp(const Tensor& x, const Tensor& low, const Tensor& high);
Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b);

enum class Comparison { Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual };
Tensor compare(const Tensor& a, Comparison comparison, const Tensor& b);
inline Tensor equal(const Tensor& a, const Tensor& b) { return compare(a, Comparison::Equal, b); }
Tensor bitwiseAnd(const Tensor& a, const Tensor& b);
Tensor bitwiseOr(const Tensor& a, const Tensor& b);
Tensor bitwiseXor(const Tensor& a, const Tensor& b);
Tensor bitwiseNot(const Tensor& x);
Tensor shiftLeft(const Tensor& a, const Tensor& b);
Tensor shiftRight(const Tensor& a, const Tensor& b);
Tensor logicalNot(const Tensor& x);
Tensor isNan(const Tensor& x);
Tensor isInf(const Tensor& x);
Tensor isFinite(const Tensor& x);

Tensor neg(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor sigmoid(const Tensor& x);

// A double is a Python float.
inline Tensor operator-(const Tensor& x) { return neg(x); }
inline Tensor operator+(const Tensor& a, const Tensor& b) { return add(a, b); }
inline Tensor operator-(const Tensor& a, const Tensor& b) { return sub(a, b); }
inline Tensor operator*(const Tensor& a, const Tensor& b) { return mul(a, b); }
inline Tensor operator/(const Tensor& a, const Tensor& b) { return div(a, b); }
inline Tensor operator+(const Tensor& a, double b) { return add(a, Tensor::number(b)); }
inline Tensor operator-(const Tensor& a, double b) { return sub(a, Tensor::number(b)); }
inline Tensor operator-(double a, const Tensor& b) { return sub(Tensor::number(a), b); }
inline Tensor operator*(const Tensor& a, double b) { return mul(a, Tensor::number(b)); }
inline Tensor operator/(const Tensor& a, double b) { return div(a, Tensor::number(b)); }

}  // namespace hookscope::ops
