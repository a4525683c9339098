#pragma once

#include "core/tensor/tensor.h"

namespace hookscope::ops {

Tensor full(const Shape& shape, double value, DType dtype);
inline Tensor zeros(const Shape& shape, DType dtype) { return full(shape, 0, dtype); }
inline Tensor zerosLike(const Tensor& x) { return zeros(x.shape(), x.dtype()); }
/// start, start + step, … short of `end`. Integers are exact in all 64 bits.
Tensor arange(const Tensor& start, const Tensor& end, const Tensor& step, DType dtype);
/// Both ends included.
Tensor linspace(double start, double end, int64_t count, DType dtype);
/// 0, 1, 2, … in row-major order, as int64.
Tensor positions(const Shape& shape);
/// The same seed gives the same numbers on every machine and with any number of threads. Uniform is in [0, 1).
Tensor randomUniform(const Shape& shape, uint64_t seed, DType dtype = DType::Float32);
Tensor randomNormal(const Shape& shape, uint64_t seed, DType dtype = DType::Float32);

}  // namespace hookscope::ops
