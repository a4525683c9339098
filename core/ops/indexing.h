#pragma once

#include <optional>

#include "core/tensor/tensor.h"

/// Negative indices count from the end. One out of range is an Error that names it and the size.
namespace hookscope::ops {

/// The axis is replaced by all the axes of `indices`.
Tensor indexSelect(const Tensor& x, int64_t axis, const Tensor& indices);
Tensor gather(const Tensor& x, int64_t axis, const Tensor& indices);
/// NumPy's advanced indexing by integer or boolean tensors. An undefined one stands for `:`.
Tensor index(const Tensor& x, const Tensors& indices);
/// A copy of `x` with `x[indices] = values`, or `+=`, in x's dtype.
Tensor indexPut(const Tensor& x, const Tensors& indices, const Tensor& values, bool accumulate = false);
/// Rows of `weight`. Ids may not be negative, and the row `paddingId` gets no gradient.
Tensor embedding(const Tensor& weight, const Tensor& ids, std::optional<int64_t> paddingId = {});
/// The coordinates of the elements other than zero, as [count, rank].
Tensor nonzero(const Tensor& x);

}  // namespace hookscope::ops
