#include "core/ops/layout.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "core/base/error.h"
#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/pointwise.h"
#include "core/ops/straight_through.h"
#include "core/ops/tape.h"
#include "core/tensor/copy.h"
#include "core/tensor/loop.h"

namespace hookscope::ops {
namespace {

void inferSize(Shape& shape, const Tensor& x) {
  const Shape asked = shape;
  const auto unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) {
    *unknown = 1;
    const int64_t known = std::ranges::min(shape) < 0 ? 0 : elementCount(shape);
    *unknown = known == 0 ? -1 : x.count() / known;
  }
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }) || elementCount(shape) != x.count()) {
    fail("shape {} cannot become {}", toString(x.shape()), toString(asked));
  }
}

/// Strides that read x's elements in row-major order under another shape, if there are any.
std::optional<Ints> stridesForView(const Tensor& x, const Shape& shape) {
  if (x.isContiguous()) return rowMajorStrides(shape);
  const StridedLoop runs(x.shape(), {rowMajorStrides(x.shape()), x.strides()});
  Ints strides(shape.size());
  auto run = runs.axes().begin();
  int64_t covered = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (covered == run->size && shape[axis] != 1) {
      ++run;
      covered = 1;
    }
    strides[axis] = covered * run->strides[1];
    covered *= shape[axis];
    if (run->size % covered != 0) return std::nullopt;
  }
  return strides;
}

Tensor reshapedFrom(const Tensor& result, const Tensor& x) {
  return recordGradient(
      result, {x}, [shape = x.shape()](const Tensor& grad, const Needs&) { return Tensors{reshape(grad, shape)}; });
}

/// `view(x)`, whose gradient is zero outside the view.
Tensor partOf(const Tensor& x, const ViewOf& view) {
  if (!isFloat(x.dtype()) || !isRecording({x})) return view(x).detached();
  const auto rule = [shape = x.shape(), view](const Tensor& grad, const Needs&) {
    const Tensor whole = zeros(shape, grad.dtype());
    copyElements(grad, view(whole));
    return Tensors{whole};
  };
  return Recording::current()->add(view(x), {x}, rule, view);
}

int existingAxis(const Tensor& x, int64_t axis) {
  if (x.rank() == 0) fail("a 0-d tensor has no axis {}", axis);
  return normalizeAxis(axis, x.rank());
}

Tensor stridedPart(const Tensor& x, int axis, int64_t start, int64_t length, int64_t step) {
  Shape shape = x.shape();
  Ints strides = x.strides();
  shape[axis] = length;
  if (length > 1) strides[axis] *= step;
  return x.viewAs(std::move(shape), std::move(strides), x.offset() + start * x.strides()[axis]);
}

Ints identityOrder(int rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

/// PyTorch lets a tensor of shape [0] join any others.
bool isPlaceholder(const Tensor& part) { return part.rank() == 1 && part.count() == 0; }

Ints concatStrides(const Tensors& parts, const Shape& shape) {
  const bool channelsLast = std::ranges::all_of(
      parts, [](const Tensor& part) { return part.rank() >= 4 && part.strides()[1] == 1 && !part.isContiguous(); });
  return channelsLast ? denseStrides(shape, memoryOrder(parts.front().strides())) : rowMajorStrides(shape);
}

}  // namespace

Tensor reshape(const Tensor& x, Shape shape) {
  inferSize(shape, x);
  if (shape == x.shape()) return x;
  if (const auto strides = stridesForView(x, shape)) return reshapedFrom(x.viewAs(shape, *strides, x.offset()), x);
  return reshapedFrom(x.contiguous().viewAs(shape, rowMajorStrides(shape), 0), x);
}

Tensor permute(const Tensor& x, const Ints& axes) {
  Shape shape;
  Ints strides;
  Ints inverse(x.rank(), -1);
  for (size_t i = 0; i < axes.size() && axes.size() == inverse.size(); ++i) {
    const int axis = normalizeAxis(axes[i], x.rank());
    inverse[axis] = static_cast<int64_t>(i);
    shape.push_back(x.shape()[axis]);
    strides.push_back(x.strides()[axis]);
  }
  if (axes.size() != inverse.size() || std::ranges::count(inverse, -1) > 0) {
    fail("{} is no order of the axes of shape {}", toString(axes), toString(x.shape()));
  }
  return recordGradient(x.viewAs(std::move(shape), std::move(strides), x.offset()), {x},
                        [inverse](const Tensor& grad, const Needs&) { return Tensors{permute(grad, inverse)}; });
}

Tensor transpose(const Tensor& x, int64_t a, int64_t b) {
  const int first = normalizeAxis(a, x.rank());
  const int second = normalizeAxis(b, x.rank());
  if (first == second) return x;
  Ints axes = identityOrder(x.rank());
  std::swap(axes[first], axes[second]);
  return permute(x, axes);
}

Tensor moveAxis(const Tensor& x, int64_t from, int64_t to) {
  const int source = normalizeAxis(from, x.rank());
  const int target = normalizeAxis(to, x.rank());
  if (source == target) return x;
  Ints axes = identityOrder(x.rank());
  axes.erase(axes.begin() + source);
  axes.insert(axes.begin() + target, source);
  return permute(x, axes);
}

Tensor unsqueeze(const Tensor& x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + normalizeAxis(axis, x.rank() + 1), 1);
  return reshape(x, std::move(shape));
}

Tensor squeeze(const Tensor& x, const Ints& axes) {
  std::vector<bool> listed(x.rank() + 1);
  for (const int64_t axis : axes) listed[normalizeAxis(axis, x.rank())] = true;
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!listed[axis] || x.shape()[axis] != 1) shape.push_back(x.shape()[axis]);
  }
  return reshape(x, std::move(shape));
}

Tensor flatten(const Tensor& x, int64_t first, int64_t last) {
  const int from = normalizeAxis(first, x.rank());
  const int to = normalizeAxis(last, x.rank());
  if (from > to) fail("axis {} comes after axis {} in shape {}", first, last, toString(x.shape()));
  if (x.rank() == 0) return reshape(x, {1});
  Shape shape = x.shape();
  shape[from] = elementCount(Shape(shape.begin() + from, shape.begin() + to + 1));
  shape.erase(shape.begin() + from + 1, shape.begin() + to + 1);
  return reshape(x, std::move(shape));
}

Tensor expand(const Tensor& x, Shape shape) {
  for (size_t back = 1; back <= std::min(shape.size(), x.shape().size()); ++back) {
    int64_t& size = shape[shape.size() - back];
    if (size == -1) size = x.shape()[x.rank() - back];
  }
  if (shape == x.shape()) return x;
  return withGradientOf(x, x.viewAs(shape, broadcastStrides(x, shape), x.offset()));
}

Tensor contiguous(const Tensor& x) { return x.isContiguous() ? x : withGradientOf(x, x.contiguous()); }

Tensor slice(const Tensor& x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  const int along = existingAxis(x, axis);
  if (step == 0) fail("a slice's step cannot be 0");
  const int64_t size = x.shape()[along];
  const int64_t shift = step < 0 ? -1 : 0;
  const auto bound = [&](int64_t index) { return std::clamp(index < 0 ? index + size : index, shift, size + shift); };
  const int64_t first = bound(start);
  const int64_t span = bound(end) - first;
  const int64_t length = (step > 0 ? span > 0 : span < 0) ? (span - (step > 0 ? 1 : -1)) / step + 1 : 0;
  if (step < 0) return indexSelect(x, along, positions({length}) * Tensor::integer(step) + Tensor::integer(first));
  if (length == size) return x;
  return partOf(x, [=](const Tensor& whole) { return stridedPart(whole, along, first, length, step); });
}

Tensor narrow(const Tensor& x, int64_t axis, int64_t start, int64_t length) {
  const int64_t size = x.shape()[existingAxis(x, axis)];
  const int64_t first = start < 0 ? start + size : start;
  if (first < 0 || length < 0 || length > size - first) {
    fail("{} elements from {} do not fit in axis {} of shape {}", length, start, axis, toString(x.shape()));
  }
  return slice(x, axis, first, first + length);
}

Tensor select(const Tensor& x, int64_t axis, int64_t index) {
  const int along = existingAxis(x, axis);
  const int64_t size = x.shape()[along];
  if (index < -size || index >= size) fail("index {} is out of range for axis {} of size {}", index, along, size);
  return squeeze(narrow(x, along, index, 1), {along});
}

Tensors split(const Tensor& x, int64_t axis, const Ints& sizes) {
  Tensors parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > x.size(axis) - start) break;
    parts.push_back(narrow(x, axis, start, size));
    start += size;
  }
  if (parts.size() != sizes.size() || start != x.size(axis)) {
    fail("sizes {} do not add up to axis {} of shape {}", toString(sizes), axis, toString(x.shape()));
  }
  return parts;
}

Tensor diagonal(const Tensor& x, int64_t offset, int64_t rowAxis, int64_t columnAxis) {
  const int rows = existingAxis(x, rowAxis);
  const int columns = existingAxis(x, columnAxis);
  if (rows == columns) fail("a diagonal needs two different axes of shape {}", toString(x.shape()));
  const int64_t firstRow = -std::clamp<int64_t>(offset, -x.shape()[rows], 0);
  const int64_t firstColumn = std::clamp<int64_t>(offset, 0, x.shape()[columns]);
  return partOf(x, [=](const Tensor& whole) {
    Shape shape;
    Ints strides;
    for (int axis = 0; axis < whole.rank(); ++axis) {
      if (axis == rows || axis == columns) continue;
      shape.push_back(whole.shape()[axis]);
      strides.push_back(whole.strides()[axis]);
    }
    const int64_t down = whole.strides()[rows];
    const int64_t across = whole.strides()[columns];
    shape.push_back(std::min(whole.shape()[rows] - firstRow, whole.shape()[columns] - firstColumn));
    strides.push_back(down + across);
    return whole.viewAs(shape, strides, whole.offset() + firstRow * down + firstColumn * across);
  });
}

Tensor assignToView(const Tensor& x, const ViewOf& view, const Tensor& values) {
  const Tensor result = Tensor::empty(x.dtype(), x.shape());
  const Tensor target = view(result);
  if (target.count() > 0 && target.storage() != result.storage()) fail("this part of a tensor cannot be assigned to");
  copyElements(x, result);
  copyElements(expand(heldAs(values, x.dtype()), target.shape()), target);
  return recordGradient(result, {x, values}, [view](const Tensor& grad, const Needs& needs) {
    return Tensors{needs[0] ? assignToView(grad, view, Tensor::number(0)) : Tensor(),
                   needs[1] ? view(grad.contiguous()) : Tensor()};
  });
}

Tensor concat(const Tensors& parts, int64_t axis) {
  if (parts.empty()) fail("there are no tensors to join");
  DType dtype = parts.front().dtype();
  Tensors joined;
  for (const Tensor& part : parts) {
    if (!part.defined()) fail("None cannot be joined to tensors");
    dtype = promoteTypes(dtype, part.dtype());
    if (!isPlaceholder(part)) joined.push_back(part);
  }
  if (joined.empty()) return Tensor::empty(dtype, {0});
  const int along = existingAxis(joined.front(), axis);
  Shape shape = joined.front().shape();
  Ints sizes;
  for (const Tensor& part : joined) {
    if (part.rank() == shape.size()) shape[along] = part.shape()[along];
    if (part.shape() != shape) {
      fail("shapes {} and {} cannot be joined along axis {}", toString(joined.front().shape()), toString(part.shape()),
           axis);
    }
    sizes.push_back(shape[along]);
  }
  shape[along] = std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
  const Tensor result = Tensor::empty(dtype, shape, concatStrides(joined, shape));
  const Tensors targets = split(result, along, sizes);
  for (size_t i = 0; i < joined.size(); ++i) copyElements(heldAs(joined[i], dtype), targets[i]);
  return recordGradient(result, joined, [=](const Tensor& grad, const Needs&) { return split(grad, along, sizes); });
}

Tensor stack(const Tensors& parts, int64_t axis) {
  Tensors layers;
  for (const Tensor& part : parts) {
    if (!part.defined()) fail("None cannot be stacked with tensors");
    if (part.shape() != parts.front().shape()) {
      fail("shapes {} and {} cannot be stacked", toString(parts.front().shape()), toString(part.shape()));
    }
    layers.push_back(unsqueeze(part, axis));
  }
  return concat(layers, axis);
}

}  // namespace hookscope::ops
