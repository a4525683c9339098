#pragma once

#include "core/base/error.h"
#include "core/ops/elementwise.h"
#include "core/ops/pointwise.h"

/// What the kernels of network layers share: the dtype they compute in, and how they divide their work.
namespace hookscope::ops {

/// Float32 for the 16-bit floats, and int64 for all that is no float.
constexpr DType workingType(DType dtype) {
  if (!isFloat(dtype)) return DType::Int64;
  return dtype == DType::Float64 ? DType::Float64 : DType::Float32;
}

/// `x`, which may be undefined, in the dtype that `like` is computed in.
inline Tensor asWorking(const Tensor& x, DType like) { return x.defined() ? castUnrounded(x, workingType(like)) : x; }
inline Tensor asWorking(const Tensor& x) { return asWorking(x, x.dtype()); }

/// The dtype of a sum of products. Unlike PyTorch, floats may differ, as they do after a precision override.
inline DType productType(const Tensor& a, const Tensor& b) {
  if (isFloat(a.dtype()) != isFloat(b.dtype()) || a.dtype() == DType::Bool || b.dtype() == DType::Bool) {
    fail("both tensors must be floats or both integers, not {} and {}", nameOf(a.dtype()), nameOf(b.dtype()));
  }
  return promoteTypes(a.dtype(), b.dtype());
}

/// Calls `visitor(T{})` with `float` or `double`.
template <class Visitor>
decltype(auto) visitFloat(DType dtype, Visitor&& visitor) {
  return dtype == DType::Float64 ? visitor(double{}) : visitor(float{});
}

/// The same, and with `int64_t` for an integer dtype.
template <class Visitor>
decltype(auto) visitWorking(DType dtype, Visitor&& visitor) {
  return isFloat(dtype) ? visitFloat(dtype, visitor) : visitor(int64_t{});
}

/// How many items of `cost` elements each are worth handing to a thread.
constexpr int64_t grainFor(int64_t cost) { return 1 + 16384 / (cost + 1); }

}  // namespace hookscope::ops
