#include "core/analysis/compare/difference.h"

#include <algorithm>
#include <cmath>

#include "core/tensor/convert.h"

namespace hookscope::compare {
namespace {

/// Models mask with -1e9 or their dtype's lowest number, which float16 holds as -65504 or -inf.
bool areBothMasks(double a, double b) {
  constexpr double kMask = -9e8;
  constexpr double kHalfMask = -3e4;
  constexpr double kLowestHalf = -65504;
  const auto isMask = [](double value) { return value <= kMask && std::isfinite(value); };
  return (isMask(a) && b <= kHalfMask) || (isMask(b) && a <= kHalfMask) || (a == kLowestHalf && b == kLowestHalf);
}

template <class T>
Difference measure(const Tensor& first, const Tensor& second, double leastScale) {
  const T* const x = first.data<T>();
  const T* const y = second.data<T>();
  Difference result;
  double scale = leastScale;
  double squares = 0;
  double squaredDifferences = 0;
  for (int64_t i = 0, count = first.count(); i < count; ++i) {
    const double a = x[i];
    const double b = y[i];
    if (areBothMasks(a, b)) continue;
    if (!std::isfinite(a) || !std::isfinite(b)) {
      result.unlikeNonFinite += a == b || (std::isnan(a) && std::isnan(b)) ? 0 : 1;
      continue;
    }
    scale = std::max(scale, std::abs(a));
    result.largest = std::max(result.largest, std::abs(a - b));
    squares += a * a;
    squaredDifferences += (a - b) * (a - b);
  }
  if (result.largest > 0) {
    result.error = scale > 0 ? result.largest / scale : 1;
    result.norm = squares > 0 ? std::sqrt(squaredDifferences / squares) : 1;
  }
  if (result.unlikeNonFinite > 0) result.error = INFINITY;
  return result;
}

}  // namespace

bool areComparable(const Shape& a, const Shape& b) {
  const auto lastLongAxis = [](const Shape& shape) {
    const auto found = std::find_if(shape.rbegin(), shape.rend(), [](int64_t size) { return size != 1; });
    return found == shape.rend() ? 1 : *found;
  };
  return a == b || (a.size() != b.size() && elementCount(a) == elementCount(b) && lastLongAxis(a) == lastLongAxis(b));
}

Difference differenceBetween(const Tensor& first, const Tensor& second, double leastScale) {
  if (!areComparable(first.shape(), second.shape())) return {.error = INFINITY, .norm = INFINITY, .shapesDiffer = true};
  if (elementOf(first.dtype()) == Element::Float && elementOf(second.dtype()) == Element::Float)
    return measure<float>(first.contiguous(), second.contiguous(), leastScale);
  Difference result = measure<double>(convert(first, DType::Float64).contiguous(),
                                      convert(second, DType::Float64).contiguous(), leastScale);
  // Token 30001 is not nearly token 30000.
  if (!isFloat(first.dtype()) && !isFloat(second.dtype()) && result.largest > 0) result.error = 1;
  return result;
}

}  // namespace hookscope::compare
