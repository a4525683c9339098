#pragma once

#include <functional>

#include "core/tensor/tensor.h"

namespace hookscope::ops {

/// One lane of the result, from the same lane of each input, which has `length` elements side by side.
using LaneKernel = std::function<void(void* out, const void* const* in, int64_t length)>;

/// Runs a kernel, on several threads, over each line along `axis` of inputs that have one shape.
/// The result has `resultLength` elements along that axis. No gradient is recorded.
Tensor mapLanes(const Tensors& inputs, int64_t axis, DType dtype, int64_t resultLength, const LaneKernel& kernel);

/// As float64 or int64, so that a rare kernel needs only these two forms.
Tensor widened(const Tensor& x);

}  // namespace hookscope::ops
