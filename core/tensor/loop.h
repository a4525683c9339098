#pragma once

#include <array>
#include <functional>
#include <vector>

#include "core/tensor/tensor.h"

namespace hookscope {

/// Work on fewer elements than this is not worth handing to another thread.
constexpr int64_t kElementsPerTask = 16384;

/// Walks a shape under several sets of strides at once, in the memory order of the first, and in runs that are
/// as long as all the strides allow.
class StridedLoop {
 public:
  static constexpr int kMostOperands = 5;
  /// In elements, one for each operand.
  using Offsets = std::array<int64_t, kMostOperands>;
  using RunBody = std::function<void(const Offsets& first, int64_t length)>;
  struct Axis {
    int64_t size = 1;
    Offsets strides{};
  };

  StridedLoop(const Shape& shape, const std::vector<Ints>& strides);

  int64_t count() const { return count_; }
  /// After merging, the innermost first. There is at least one.
  const std::vector<Axis>& axes() const { return axes_; }
  /// From one element of a run to the next.
  const Offsets& steps() const { return axes_.front().strides; }

  /// The elements from `begin` to `end` of the walk, on this thread.
  void forEachRun(int64_t begin, int64_t end, const RunBody& body) const;
  void forEachRunInParallel(const RunBody& body) const;

 private:
  std::vector<Axis> axes_;
  int64_t count_;
};

/// The axes from the largest stride to the smallest; ties keep their order.
std::vector<int> memoryOrder(const Ints& strides);
/// Strides without gaps, for axes that lie in memory in this order.
Ints denseStrides(const Shape& shape, const std::vector<int>& order);
/// The strides with which `tensor` is read as `shape`. A shape that it does not broadcast to is an Error.
Ints broadcastStrides(const Tensor& tensor, const Shape& shape);
/// The same view with size 1 along the axes that only repeat it.
Tensor withoutRepeats(const Tensor& tensor);

}  // namespace hookscope
