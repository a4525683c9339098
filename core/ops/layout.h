#pragma once

#include <functional>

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
/// `length` elements from `start`, all of which must exist.
Tensor narrow(const Tensor& x, int64_t axis, int64_t start, int64_t length);
Tensors split(const Tensor& x, int64_t axis, const Ints& sizes);
/// Merges the axes from `first` to `last`.
Tensor flatten(const Tensor& x, int64_t first = 0, int64_t last = -1);
Tensor moveAxis(const Tensor& x, int64_t from, int64_t to);
/// The two axes are dropped, and the diagonal comes last. A positive offset lies above the main one.
Tensor diagonal(const Tensor& x, int64_t offset, int64_t rowAxis, int64_t columnAxis);
/// Row-major. Unlike Tensor::contiguous(), it passes the gradient on.
Tensor contiguous(const Tensor& x);

/// Picks distinct elements of a row-major tensor without copying them, as slice and select do.
using ViewOf = std::function<Tensor(const Tensor&)>;
/// A copy of `x` with `view(x) = values`, which are broadcast and take x's dtype.
Tensor assignToView(const Tensor& x, const ViewOf& view, const Tensor& values);

Tensor concat(const Tensors& parts, int64_t axis);
Tensor stack(const Tensors& parts, int64_t axis);

}  // namespace hookscope::ops
