#include "core/ops/padding.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/ops/autograd.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/pointwise.h"
#include "core/tensor/copy.h"
#include "core/tensor/loop.h"

namespace hookscope::ops {
namespace {

int64_t paddedSize(const Tensor& x, int axis, const Margin& margin) {
  constexpr int64_t kWidest = int64_t{1} << 48;
  const int64_t size = x.shape()[axis];
  if (std::min(margin.before, margin.after) < -size || std::max(margin.before, margin.after) > kWidest ||
      size + margin.before + margin.after < 0) {
    fail("axis {} of shape {} cannot be padded by {} and {}", axis, toString(x.shape()), margin.before, margin.after);
  }
  return size + margin.before + margin.after;
}

Tensor padWithValue(const Tensor& x, const std::vector<Margin>& margins, const Tensor& value) {
  const int lead = x.rank() - static_cast<int>(margins.size());
  Shape shape = x.shape();
  for (int axis = lead; axis < x.rank(); ++axis) shape[axis] = paddedSize(x, axis, margins[axis - lead]);
  const Tensor result = Tensor::empty(x.dtype(), shape, denseStrides(shape, memoryOrder(x.strides())));
  copyElements(expand(heldAs(value, x.dtype()), shape), result);
  Tensor source = x.detached();
  Tensor target = result;
  std::vector<Margin> undoing;
  for (int axis = lead; axis < x.rank(); ++axis) {
    const Margin& margin = margins[axis - lead];
    const int64_t cut = std::max<int64_t>(-margin.before, 0);
    const int64_t added = std::max<int64_t>(margin.before, 0);
    const int64_t length = std::max<int64_t>(x.shape()[axis] - cut + std::min<int64_t>(margin.after, 0), 0);
    source = narrow(source, axis, cut, length);
    target = narrow(target, axis, added, length);
    undoing.push_back({-margin.before, -margin.after});
  }
  copyElements(source, target);
  return recordGradient(result, {x},
                        [undoing](const Tensor& grad, const Needs&) { return Tensors{pad(grad, undoing)}; });
}

int64_t sourceOf(int64_t position, int64_t size, PadMode mode) {
  if (mode == PadMode::Replicate) return std::clamp<int64_t>(position, 0, size - 1);
  if (mode == PadMode::Circular) return (position % size + size) % size;
  return size - 1 - std::abs(size - 1 - std::abs(position));
}

Tensor padFromItself(const Tensor& x, int axis, const Margin& margin, PadMode mode) {
  const int64_t size = x.shape()[axis];
  if (mode == PadMode::Circular && std::min(margin.before, margin.after) < 0) {
    // The circle closes round what is left after the cut.
    const Margin added{std::max<int64_t>(margin.before, 0), std::max<int64_t>(margin.after, 0)};
    const int64_t left = paddedSize(x, axis, {margin.before - added.before, margin.after - added.after});
    return padFromItself(narrow(x, axis, added.before - margin.before, left), axis, added, mode);
  }
  const Tensor sources = Tensor::empty(DType::Int64, {paddedSize(x, axis, margin)});
  const int64_t widest = std::max(margin.before, margin.after);
  if (size == 0 || (mode == PadMode::Reflect && widest >= size)) {
    fail("axis {} of shape {} is too short to be padded by {} from its own elements", axis, toString(x.shape()),
         widest);
  }
  for (int64_t i = 0; i < sources.count(); ++i)
    sources.mutableData<int64_t>()[i] = sourceOf(i - margin.before, size, mode);
  return indexSelect(x, axis, sources);
}

}  // namespace

Tensor pad(const Tensor& x, const std::vector<Margin>& margins, PadMode mode, const Tensor& value) {
  if (margins.size() > x.shape().size())
    fail("shape {} has fewer than {} axes to pad", toString(x.shape()), margins.size());
  const auto isNone = [](const Margin& margin) { return margin.before == 0 && margin.after == 0; };
  if (std::ranges::all_of(margins, isNone)) return x;
  if (mode == PadMode::Constant) return padWithValue(x, margins, value.defined() ? value : Tensor::integer(0));
  Tensor result = x;
  int axis = x.rank() - static_cast<int>(margins.size());
  for (const Margin& margin : margins) {
    if (!isNone(margin)) result = padFromItself(result, axis, margin, mode);
    ++axis;
  }
  return result;
}

}  // namespace hookscope::ops
