#include "core/ops/window.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/tensor/copy.h"

namespace hookscope::ops {
namespace {

/// Keeps the products of two settings within 64 bits.
constexpr int64_t kLargestSetting = INT32_MAX;

Ints checkedPerAxis(const Ints& values, int axes, int64_t least, const char* what) {
  Ints result = perAxis(values, axes, least, what);
  if (std::ranges::any_of(result, [&](int64_t value) { return value < least || value > kLargestSetting; })) {
    fail("the {} {} must be between {} and {}", what, toString(values), least, kLargestSetting);
  }
  return result;
}

}  // namespace

Ints perAxis(const Ints& values, int axes, int64_t fallback, const char* what) {
  if (values.size() == axes) return values;
  if (values.size() > 1) fail("the {} {} needs one number or {}", what, toString(values), axes);
  return Ints(axes, values.empty() ? fallback : values[0]);
}

Window Window::completed(int axes) const {
  return {checkedPerAxis(kernel, axes, 1, "kernel size"), checkedPerAxis(stride, axes, 1, "stride"),
          checkedPerAxis(dilation, axes, 1, "dilation"), checkedPerAxis(padBefore, axes, 0, "padding"),
          checkedPerAxis(padAfter, axes, 0, "padding")};
}

Shape Window::placesIn(const Shape& sizes, bool roundUp) const {
  Shape places;
  for (int axis = 0; axis < axes(); ++axis) {
    const int64_t room =
        sizes[axis] + padBefore[axis] + padAfter[axis] - reach(axis) + (roundUp ? stride[axis] - 1 : 0);
    int64_t count = room < 0 ? 0 : room / stride[axis] + 1;
    if (roundUp && (count - 1) * stride[axis] >= sizes[axis] + padBefore[axis]) --count;
    if (count < 1) {
      fail("a kernel of {} with dilation {} does not fit in an input of {} with padding {}", toString(kernel),
           toString(dilation), toString(sizes), toString(padBefore));
    }
    places.push_back(count);
  }
  return places;
}

Window Window::paddedToSame(const Shape& sizes, bool oddFirst) const {
  Window result = *this;
  for (int axis = 0; axis < axes(); ++axis) {
    const int64_t places = (sizes[axis] + stride[axis] - 1) / stride[axis];
    const int64_t total = std::max<int64_t>((places - 1) * stride[axis] + reach(axis) - sizes[axis], 0);
    result.padBefore[axis] = (total + (oddFirst ? 1 : 0)) / 2;
    result.padAfter[axis] = total - result.padBefore[axis];
  }
  return result;
}

Shape lastSizes(const Shape& shape, int axes) {
  if (axes < 0 || axes > shape.size()) fail("shape {} has fewer than {} axes", toString(shape), axes);
  return {shape.end() - axes, shape.end()};
}

Shape withLastSizes(Shape shape, const Shape& sizes) {
  if (sizes.size() > shape.size()) fail("shape {} has fewer than {} axes", toString(shape), sizes.size());
  std::ranges::copy_backward(sizes, shape.end());
  return shape;
}

Ints channelsLastStrides(const Shape& shape) {
  Ints strides(shape.size(), 1);
  int64_t step = shape[1];
  for (size_t axis = shape.size(); axis-- > 2;) {
    strides[axis] = step;
    step *= shape[axis];
  }
  strides[0] = step;
  return strides;
}

bool isChannelsLast(const Tensor& x) {
  if (x.rank() < 2) return false;
  const Ints wanted = channelsLastStrides(x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) != 1 && x.strides()[axis] != wanted[axis]) return false;
  }
  return true;
}

Tensor toChannelsLast(const Tensor& x) {
  if (isChannelsLast(x)) return x.detached();
  Tensor result = Tensor::empty(x.dtype(), x.shape(), channelsLastStrides(x.shape()));
  copyElements(x, result);
  return result;
}

}  // namespace hookscope::ops
