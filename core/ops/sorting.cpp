#include "core/ops/sorting.h"

#include <algorithm>
#include <numeric>

#include "core/base/error.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/lanes.h"
#include "core/ops/layout.h"
#include "core/ops/pointwise.h"
#include "core/ops/reduce.h"

namespace hookscope::ops {
namespace {

template <class T>
bool isBelow(T a, T b) {
  return a < b || (isNanValue(b) && !isNanValue(a));
}

/// Orders positions by the values there.
template <class T>
struct ComesFirst {
  const T* values;
  bool descending;

  bool operator()(int64_t a, int64_t b) const {
    return descending ? isBelow(values[b], values[a]) : isBelow(values[a], values[b]);
  }
};

/// The first `count` positions of each lane, after `arrange(positions, comesFirst)`.
template <class Arrange>
Tensor arrangeLanes(const Tensor& x, int64_t axis, int64_t count, bool descending, const Arrange& arrange) {
  const bool floats = isFloat(x.dtype());
  return mapLanes({widened(x)}, axis, DType::Int64, count, [&](void* out, const void* const* in, int64_t length) {
    Ints order(length);
    std::iota(order.begin(), order.end(), 0);
    if (floats) {
      arrange(order, ComesFirst<double>{static_cast<const double*>(in[0]), descending});
    } else {
      arrange(order, ComesFirst<int64_t>{static_cast<const int64_t*>(in[0]), descending});
    }
    std::copy_n(order.begin(), count, static_cast<int64_t*>(out));
  });
}

void requireElements(const Tensor& x, int64_t axis) {
  if (x.size(axis) == 0) fail("axis {} of shape {} has no element to choose", axis, toString(x.shape()));
}

Tensor argExtreme(const Tensor& x, int64_t axis, bool largest) {
  requireElements(x, axis);
  return mapLanes({x}, axis, DType::Int64, 1, [&](void* out, const void* const* in, int64_t length) {
    visitElement(x.dtype(), [&]<class T>(T) {
      const auto* values = static_cast<const T*>(in[0]);
      int64_t best = 0;
      T extreme = values[0];
      for (int64_t i = 1; i < length && !isNanValue(extreme); ++i) {
        if (largest ? values[i] <= extreme : values[i] >= extreme) continue;
        best = i;
        extreme = values[i];
      }
      *static_cast<int64_t*>(out) = best;
    });
  });
}

}  // namespace

Tensor argSort(const Tensor& x, int64_t axis, bool descending) {
  return arrangeLanes(x, axis, x.size(axis), descending, [](Ints& order, const auto& comesFirst) {
    std::stable_sort(order.begin(), order.end(), comesFirst);
  });
}

Tensor argTopK(const Tensor& x, int64_t axis, int64_t count, bool largest, bool sorted) {
  if (count < 0 || count > x.size(axis)) {
    fail("{} elements cannot be chosen from axis {} of shape {}", count, axis, toString(x.shape()));
  }
  // The algorithms that PyTorch's CPU kernel chooses, so that ties, which 16-bit floats make common, fall alike.
  return arrangeLanes(x, axis, count, largest, [&](Ints& order, const auto& comesFirst) {
    if (count * 64 <= order.size())
      return std::partial_sort(order.begin(), order.begin() + count, order.end(), comesFirst);
    std::nth_element(order.begin(), order.begin() + count - 1, order.end(), comesFirst);
    if (sorted) std::sort(order.begin(), order.begin() + count - 1, comesFirst);
  });
}

Tensor argMax(const Tensor& x, int64_t axis) { return argExtreme(x, axis, true); }
Tensor argMin(const Tensor& x, int64_t axis) { return argExtreme(x, axis, false); }

Tensor argMedian(const Tensor& x, int64_t axis) {
  requireElements(x, axis);
  const Tensor order = argSort(x, axis, false);
  const Tensor middle = x.rank() == 0 ? order : narrow(order, axis, (x.size(axis) - 1) / 2, 1);
  return where(any(isNan(x), {axis}, true), argMax(x, axis), middle);
}

Tensor searchSorted(const Tensor& sorted, const Tensor& values, bool afterEquals) {
  const Shape& shape = sorted.shape();
  const bool shared = sorted.rank() == 1;
  if (!shared && (shape.empty() || values.rank() != sorted.rank() ||
                  !std::equal(shape.begin(), shape.end() - 1, values.shape().begin()))) {
    fail("values of shape {} cannot be looked up in shape {}", toString(values.shape()), toString(shape));
  }
  const DType dtype = resultType({sorted, values});
  const Tensor table = widened(heldAs(sorted, dtype)).contiguous();
  const int64_t length = shape.back();
  const Tensor lanes =
      shared ? zeros({}, DType::Int64) : unsqueeze(positions(Shape(shape.begin(), shape.end() - 1)), -1);
  const auto search = [&]<class T>(T) {
    return mapElements<int64_t, T, int64_t>(
        DType::Int64, {widened(heldAs(values, dtype)), lanes}, [&](T value, int64_t lane) {
          const T* first = table.data<T>() + lane * length;
          const auto isBefore = [&](T entry) { return afterEquals ? !(entry > value) : !(entry >= value); };
          return std::partition_point(first, first + length, isBefore) - first;
        });
  };
  return isFloat(dtype) ? search(double{}) : search(int64_t{});
}

}  // namespace hookscope::ops
