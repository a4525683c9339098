#pragma once

#include "core/tensor/tensor.h"

namespace hookscope::ops {

/// One size may be -1. A view where the strides allow it.
Tensor reshape(const Tensor& x, Shape shape);
Tensor permute(const Tensor& x, const Ints& axes);
Tensor transpose(const Tensor& x, int64_t a, int64_t b);
Tensor unsqueeze(const Tensor& x, int64_t axis);
/// Drops those of the axes that have size 1.
Tensor squeeze(const Tensor& x, const Ints& axes);
/// -1 keeps a size.
Tensor expand(const Tensor& x, Shape shape);
/// As a Python slice: bounds are clamped, and the step may be negative.
Tensor slice(const Tensor& x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
Tensor select(const Tensor& x, int64_t axis, int64_t index);
Tensor concat(const Tensors& parts, int64_t axis);
Tensor stack(const Tensors& parts, int64_t axis);

}  // namespace hookscope::ops
