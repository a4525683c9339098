#include "core/tensor/shape.h"

#include <algorithm>

#include "core/base/error.h"

namespace hookscope {

int64_t elementCount(const Shape& shape) {
  constexpr int64_t kMostElements = int64_t{1} << 56;  // Leaves room to count in bytes.
  int64_t count = 1;
  bool isEmpty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail("shape {} has a negative size", toString(shape));
    // The other sizes of an empty tensor are bounded too, since strides and kernels multiply them.
    isEmpty = isEmpty || size == 0;
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > kMostElements) {
      fail("shape {} is too large", toString(shape));
    }
  }
  return isEmpty ? 0 : count;
}

Ints rowMajorStrides(const Shape& shape) {
  Ints strides(shape.size());
  uint64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<int64_t>(stride);
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

int normalizeAxis(int64_t axis, int64_t rank) {
  const int64_t span = std::max<int64_t>(rank, 1);
  if (axis < -span || axis >= span) fail("axis {} is outside a tensor with {} axes", axis, rank);
  return static_cast<int>(axis < 0 ? axis + span : axis);
}

Shape broadcastShapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  const size_t lead = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& size = result[lead + axis];
    if (size == 1) {
      size = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != size) {
      fail("shapes {} and {} do not broadcast", toString(a), toString(b));
    }
  }
  return result;
}

std::string toString(const Shape& shape) {
  std::string text = "[";
  for (size_t axis = 0; axis < shape.size(); ++axis) text += (axis > 0 ? ", " : "") + std::to_string(shape[axis]);
  return text + "]";
}

}  // namespace hookscope
