#pragma once

#include "core/tensor/tensor.h"

namespace hookscope::ops {

/// Places in a row-major tensor, laid out in `shape`: the place at a coordinate is the sum of the coordinate times
/// `strides`, and of `offsets` there. Every kind of indexing comes down to this, to read and to write.
/// Its maker sees to it that all places exist.
struct Selection {
  Shape shape;
  Ints strides;
  Tensor offsets;  ///< int64, broadcast to `shape`.

  /// As indexSelect(), gather() and index() choose from a tensor of shape `from`.
  static Selection ofSlices(const Shape& from, int64_t axis, const Tensor& indices);
  static Selection alongAxis(const Shape& from, int64_t axis, const Tensor& indices);
  static Selection ofIndices(const Shape& from, const Tensors& indices);
};

Tensor take(const Tensor& x, const Selection& selection);

/// How a value meets what is already in its place. With Replace, the last one wins.
enum class Combine { Replace, Add, Multiply, Max, Min };

/// A copy of `x` with `values`, broadcast to the selection and in x's dtype, in the selected places.
Tensor put(const Tensor& x, const Selection& selection, const Tensor& values, Combine combine);

}  // namespace hookscope::ops
