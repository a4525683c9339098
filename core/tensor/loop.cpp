#include "core/tensor/loop.h"

#include <algorithm>
#include <numeric>

#include "core/base/error.h"
#include "core/base/threads.h"

namespace hookscope {
namespace {

bool continues(const StridedLoop::Axis& inner, const StridedLoop::Axis& outer) {
  return std::ranges::equal(inner.strides, outer.strides,
                            [&](int64_t step, int64_t jump) { return step * inner.size == jump; });
}

void advance(StridedLoop::Offsets& offsets, const StridedLoop::Axis& axis, int64_t steps) {
  for (size_t operand = 0; operand < offsets.size(); ++operand) offsets[operand] += steps * axis.strides[operand];
}

}  // namespace

StridedLoop::StridedLoop(const Shape& shape, const std::vector<Ints>& strides) : count_(elementCount(shape)) {
  if (strides.size() > kMostOperands) fail("a loop takes at most {} tensors", kMostOperands);
  const std::vector<int> order = memoryOrder(strides.front());
  for (auto index = order.rbegin(); index != order.rend() && count_ > 0; ++index) {
    Axis axis{.size = shape[*index]};
    if (axis.size == 1) continue;
    for (size_t operand = 0; operand < strides.size(); ++operand) axis.strides[operand] = strides[operand][*index];
    if (!axes_.empty() && continues(axes_.back(), axis)) {
      axes_.back().size *= axis.size;
    } else {
      axes_.push_back(axis);
    }
  }
  if (axes_.empty()) axes_.emplace_back().strides.fill(1);
}

void StridedLoop::forEachRun(int64_t begin, int64_t end, const RunBody& body) const {
  if (begin >= end) return;
  Ints index(axes_.size());
  Offsets offsets{};
  int64_t rest = begin;
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    index[axis] = rest % axes_[axis].size;
    rest /= axes_[axis].size;
    advance(offsets, axes_[axis], index[axis]);
  }
  while (true) {
    const int64_t length = std::min(axes_[0].size - index[0], end - begin);
    body(offsets, length);
    begin += length;
    if (begin == end) return;
    // Carry, as an odometer does.
    size_t axis = 0;
    do {
      if (index[axis] != 0) advance(offsets, axes_[axis], -index[axis]);
      index[axis++] = 0;
    } while (index[axis] + 1 == axes_[axis].size);
    ++index[axis];
    advance(offsets, axes_[axis], 1);
  }
}

void StridedLoop::forEachRunInParallel(const RunBody& body) const {
  parallelFor(count_, kElementsPerTask, [&](int64_t begin, int64_t end) { forEachRun(begin, end, body); });
}

std::vector<int> memoryOrder(const Ints& strides) {
  std::vector<int> order(strides.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int a, int b) { return strides[a] != strides[b] ? strides[a] > strides[b] : a < b; });
  return order;
}

Ints denseStrides(const Shape& shape, const std::vector<int>& order) {
  Shape ordered;
  for (const int axis : order) ordered.push_back(shape[axis]);
  const Ints orderedStrides = rowMajorStrides(ordered);
  Ints strides(shape.size());
  for (size_t i = 0; i < order.size(); ++i) strides[order[i]] = orderedStrides[i];
  return strides;
}

Ints broadcastStrides(const Tensor& tensor, const Shape& shape) {
  const int lead = static_cast<int>(shape.size()) - tensor.rank();
  Ints strides(shape.size());
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t size = tensor.shape()[axis];
    if (lead < 0 || (size != 1 && size != shape[lead + axis])) {
      fail("shape {} does not broadcast to {}", toString(tensor.shape()), toString(shape));
    }
    if (size == shape[lead + axis]) strides[lead + axis] = tensor.strides()[axis];
  }
  return strides;
}

Tensor withoutRepeats(const Tensor& tensor) {
  if (std::ranges::count(tensor.strides(), 0) == 0) return tensor.detached();
  Shape shape = tensor.shape();
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.strides()[axis] == 0) shape[axis] = std::min<int64_t>(shape[axis], 1);
  }
  return tensor.viewAs(shape, tensor.strides(), tensor.offset());
}

}  // namespace hookscope
