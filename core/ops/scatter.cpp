#include "core/ops/scatter.h"

#include <cmath>
#include <limits>

#include "core/base/error.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"

namespace hookscope::ops {
namespace {

/// The value that leaves any other as it is.
Tensor neutralOf(Combine combine, DType dtype) {
  if (combine != Combine::Max && combine != Combine::Min) return Tensor::integer(combine == Combine::Multiply ? 1 : 0);
  const bool top = combine == Combine::Min;
  if (dtype == DType::Bool) return Tensor::boolean(top);
  if (isFloat(dtype)) return Tensor::number(top ? HUGE_VAL : -HUGE_VAL);
  return Tensor::integer(top ? std::numeric_limits<int64_t>::max() : std::numeric_limits<int64_t>::min());
}

}  // namespace

Tensor scatterSource(const Tensor& source, const Tensor& indices) {
  if (source.rank() == 0) return source;
  if (indices.count() == 0) return zeros({}, source.dtype());
  Tensor part = source;
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (source.rank() != std::max(indices.rank(), 1) || source.size(axis) < indices.size(axis)) {
      fail("a source of shape {} does not cover indices of shape {}", toString(source.shape()),
           toString(indices.shape()));
    }
    part = narrow(part, axis, 0, indices.size(axis));
  }
  return reshape(part, indices.shape());
}

Tensor putWithoutOwn(const Tensor& x, const Selection& selection, const Tensor& values, Combine combine) {
  return put(put(x, selection, neutralOf(combine, x.dtype()), Combine::Replace), selection, values, combine);
}

Tensor putMean(const Tensor& x, const Selection& selection, const Tensor& values, bool includeOwn) {
  const auto accumulate = includeOwn ? put : putWithoutOwn;
  const Tensor totals = accumulate(x, selection, values, Combine::Add);
  const Tensor counts = accumulate(full(x.shape(), 1, DType::Int64), selection, Tensor::integer(1), Combine::Add);
  return isFloat(x.dtype()) ? totals / counts : cast(floorDivide(totals, counts), x.dtype());
}

Tensor maskedFill(const Tensor& x, const Tensor& mask, const Tensor& value) {
  return where(mask, castUnrounded(value, x.dtype()), x);
}

Tensor maskedScatter(const Tensor& x, const Tensor& mask, const Tensor& source) {
  const Shape shape = broadcastShapes(x.shape(), mask.shape());
  const Selection selection = Selection::ofIndices(shape, {expand(cast(mask, DType::Bool), shape)});
  const int64_t count = selection.shape.front();
  if (source.count() < count) fail("the mask picks {} elements, but the source has only {}", count, source.count());
  return put(expand(x, shape), selection, narrow(flatten(source), 0, 0, count), Combine::Replace);
}

}  // namespace hookscope::ops
