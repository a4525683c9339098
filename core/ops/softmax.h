#pragma once

#include "core/tensor/tensor.h"

namespace hookscope::ops {

/// A row of -inf gives NaN.
Tensor softmax(const Tensor& x, int64_t axis);
/// A row of -inf gives zeros, as in PyTorch's attention.
Tensor safeSoftmax(const Tensor& x, int64_t axis);
Tensor logSoftmax(const Tensor& x, int64_t axis);

}  // namespace hookscope::ops
