#include "core/ops/indexing.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/ops/autograd.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/selection.h"
#include "core/tensor/convert.h"

namespace hookscope::ops {

Tensor indexSelect(const Tensor& x, int64_t axis, const Tensor& indices) {
  return take(x, Selection::ofSlices(x.shape(), axis, indices));
}

Tensor gather(const Tensor& x, int64_t axis, const Tensor& indices) {
  return take(x, Selection::alongAxis(x.shape(), axis, indices));
}

Tensor index(const Tensor& x, const Tensors& indices) { return take(x, Selection::ofIndices(x.shape(), indices)); }

Tensor indexPut(const Tensor& x, const Tensors& indices, const Tensor& values, bool accumulate) {
  const Selection selection = Selection::ofIndices(x.shape(), indices);
  Tensor fitted = values;
  while (fitted.rank() > selection.shape.size() && fitted.size(0) == 1) fitted = squeeze(fitted, {0});
  return put(x, selection, fitted, accumulate ? Combine::Add : Combine::Replace);
}

Tensor embedding(const Tensor& weight, const Tensor& ids, std::optional<int64_t> paddingId) {
  if (weight.rank() != 2) fail("an embedding table has two axes, not shape {}", toString(weight.shape()));
  if (!isInteger(ids.dtype())) fail("embedding ids must be integers, not {}", nameOf(ids.dtype()));
  const int64_t rows = weight.size(0);
  for (const int64_t id : ids.toInts()) {
    if (id < 0 || id >= rows) {
      throw error("id {} is out of range for an embedding table of {} rows", id, rows)
          .withHint(fmt::format("Ids and positions that reach this table must lie from 0 to {}.", rows - 1));
    }
  }
  Tensor result = indexSelect(weight, 0, ids);
  if (!paddingId) return result;
  return recordGradient(result, {result}, [ids, padding = *paddingId](const Tensor& grad, const Needs&) {
    const Tensor isPadding = equal(unsqueeze(ids, -1), Tensor::integer(padding));
    return Tensors{where(isPadding, Tensor::number(0), grad)};
  });
}

Tensor nonzero(const Tensor& x) {
  const Tensor mask = convert(x, DType::Bool).contiguous();
  const auto* flags = mask.data<uint8_t>();
  Tensor result = Tensor::empty(DType::Int64, {std::count(flags, flags + mask.count(), 1), x.rank()});
  auto* row = result.mutableData<int64_t>();
  for (int64_t position = 0; position < mask.count(); ++position) {
    if (flags[position] == 0) continue;
    int64_t rest = position;
    for (int axis = x.rank(); axis-- > 0; rest /= x.shape()[axis]) row[axis] = rest % x.shape()[axis];
    row += x.rank();
  }
  return result;
}

}  // namespace hookscope::ops
