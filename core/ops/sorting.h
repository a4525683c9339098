#pragma once

#include "core/tensor/tensor.h"

/// NaN counts as the largest value. Each function gives int64 positions along the axis; gather() turns them into
/// the values, and gives those their gradient.
namespace hookscope::ops {

/// Equal values keep their order.
Tensor argSort(const Tensor& x, int64_t axis, bool descending);
Tensor argTopK(const Tensor& x, int64_t axis, int64_t count, bool largest, bool sorted = true);

// These keep the axis, with size 1.
/// The first of equals, and the first NaN if there is one.
Tensor argMax(const Tensor& x, int64_t axis);
Tensor argMin(const Tensor& x, int64_t axis);
/// The lower of two middle values, or a NaN if there is one.
Tensor argMedian(const Tensor& x, int64_t axis);

/// Where each value would be inserted in the last axis of `sorted`: before its equals, or after them.
/// `sorted` has one axis, or the same leading axes as `values`.
Tensor searchSorted(const Tensor& sorted, const Tensor& values, bool afterEquals);

}  // namespace hookscope::ops
