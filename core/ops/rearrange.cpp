#include "core/ops/rearrange.h"

#include <algorithm>
#include <limits>

#include "core/base/error.h"
#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/selection.h"

namespace hookscope::ops {
namespace {

Selection stridedSelection(const Shape& shape, const Ints& strides, int64_t offset) {
  return {shape, strides, Tensor::fromInts({offset}, {})};
}

/// Fails if the strides reach outside `x`, even where its storage goes on.
Tensor stridedView(const Tensor& x, const Shape& shape, const Ints& strides, int64_t offset) {
  const Tensor flat = x.contiguous();
  const auto* first = static_cast<const char*>(flat.storage()->data()) + flat.offset() * bytesInMemory(x.dtype());
  const Tensor checked(std::make_shared<const Storage>(nullptr, first, flat.count() * bytesInMemory(x.dtype())),
                       x.dtype(), shape, strides, offset);
  return flat.viewAs(shape, strides, flat.offset() + checked.offset());
}

Tensor triangle(const Tensor& x, int64_t offset, Comparison kept) {
  if (x.rank() < 2) fail("a triangle needs two axes, not shape {}", toString(x.shape()));
  const Tensor diagonals = positions({x.size(-1)}) - positions({x.size(-2), 1});
  return where(compare(diagonals, kept, Tensor::integer(offset)), x, zeros({}, x.dtype()));
}

}  // namespace

Tensor flip(const Tensor& x, const Ints& axes) {
  if (x.rank() == 0) return x;
  Tensor result = x;
  for (const int64_t axis : axes) result = slice(result, axis, -1, -x.size(axis) - 1, -1);
  return result;
}

Tensor roll(const Tensor& x, int64_t axis, int64_t shift) {
  const int64_t size = x.size(axis);
  if (size == 0 || shift % size == 0) return x;
  const int64_t cut = -(shift % size);
  return concat({slice(x, axis, cut, size), slice(x, axis, 0, cut)}, axis);
}

Tensor tile(const Tensor& x, Ints counts) {
  Shape shape = x.shape();
  const size_t rank = std::max(shape.size(), counts.size());
  shape.insert(shape.begin(), rank - shape.size(), 1);
  counts.insert(counts.begin(), rank - counts.size(), 1);
  Shape single;
  Shape repeated;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (counts[axis] < 0) fail("{} are no counts of repeats", toString(counts));
    single.insert(single.end(), {1, shape[axis]});
    repeated.insert(repeated.end(), {counts[axis], shape[axis]});
    shape[axis] = elementCount({shape[axis], counts[axis]});
  }
  return contiguous(reshape(expand(reshape(x, single), repeated), shape));
}

Tensor repeatInterleave(const Tensor& x, int64_t axis, const Tensor& counts) {
  const int64_t size = x.size(axis);
  if (counts.rank() > 1 || (counts.count() != 1 && counts.count() != size)) {
    fail("counts of shape {} do not fit axis {} of shape {}", toString(counts.shape()), axis, toString(x.shape()));
  }
  const Ints each = expand(counts, {size}).toInts();
  int64_t total = 0;
  for (const int64_t count : each) {
    if (count < 0 || __builtin_add_overflow(total, count, &total))
      fail("an element cannot be repeated {} times", count);
  }
  const Tensor sources = Tensor::empty(DType::Int64, {total});
  auto* next = sources.mutableData<int64_t>();
  for (int64_t i = 0; i < size; ++i) next = std::fill_n(next, each[i], i);
  return indexSelect(x, axis, sources);
}

Tensor slidingWindows(const Tensor& x, int64_t axis, int64_t size, int64_t step) {
  const int64_t length = x.size(axis);
  if (size < 0 || size > length || step <= 0) {
    fail("windows of {} in steps of {} do not fit axis {} of shape {}", size, step, axis, toString(x.shape()));
  }
  if (x.rank() == 0) return asStrided(x, {size}, {1}, 0);
  const int along = normalizeAxis(axis, x.rank());
  Shape shape = x.shape();
  Ints strides = rowMajorStrides(shape);
  shape[along] = (length - size) / step + 1;
  shape.push_back(size);
  strides.push_back(strides[along]);
  strides[along] *= std::min(step, length);
  return asStrided(x, shape, strides, 0);
}

Tensor asStrided(const Tensor& x, const Shape& shape, const Ints& strides, int64_t offset) {
  return recordGradient(
      stridedView(x, shape, strides, offset), {x},
      [whole = x.shape(), selection = stridedSelection(shape, strides, offset)](const Tensor& grad, const Needs&) {
        return Tensors{put(zeros(whole, grad.dtype()), selection, grad, Combine::Add)};
      });
}

Tensor assignStrided(const Tensor& x, const Shape& shape, const Ints& strides, int64_t offset, const Tensor& values) {
  const Tensor target = stridedView(x, shape, strides, offset);
  return put(x, stridedSelection(target.shape(), strides, offset), values, Combine::Replace);
}

Tensor lowerTriangle(const Tensor& x, int64_t offset) { return triangle(x, offset, Comparison::LessEqual); }
Tensor upperTriangle(const Tensor& x, int64_t offset) { return triangle(x, offset, Comparison::GreaterEqual); }

Tensor embedDiagonal(const Tensor& x, int64_t offset, int64_t rowAxis, int64_t columnAxis) {
  if (x.rank() == 0) fail("a 0-d tensor is no diagonal");
  const int rows = normalizeAxis(rowAxis, x.rank() + 1);
  const int columns = normalizeAxis(columnAxis, x.rank() + 1);
  if (rows == columns) fail("a diagonal needs two different axes");
  constexpr int64_t kTooFar = std::numeric_limits<int32_t>::max();
  const int64_t side = x.size(-1) + std::abs(std::clamp(offset, -kTooFar, kTooFar));
  Shape shape(x.shape().begin(), x.shape().end() - 1);
  shape.insert(shape.begin() + std::min(rows, columns), side);
  shape.insert(shape.begin() + std::max(rows, columns), side);
  return assignToView(
      zeros(shape, x.dtype()), [=](const Tensor& whole) { return diagonal(whole, offset, rows, columns); }, x);
}

}  // namespace hookscope::ops
