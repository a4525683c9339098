#include "core/ops/create.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/ops/pointwise.h"
#include "core/tensor/copy.h"
#include "core/tensor/loop.h"

namespace hookscope::ops {
namespace {

/// A row-major tensor of `f(position)`, computed as T and then held as `dtype`.
template <class T, class F>
Tensor generate(const Shape& shape, DType dtype, const F& f) {
  constexpr DType kComputed = std::is_integral_v<T> ? DType::Int64 : (sizeof(T) == 4 ? DType::Float32 : DType::Float64);
  const Tensor result = Tensor::empty(kComputed, shape);
  T* values = result.mutableData<T>();
  parallelFor(result.count(), kElementsPerTask, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) values[i] = static_cast<T>(f(i));
  });
  return heldAs(result, dtype);
}

/// SplitMix64, which can jump to any position of its stream.
class RandomStream {
 public:
  explicit RandomStream(uint64_t seed) : start_(mix(seed + kStep)) {}

  /// In [0, 1), with this many random bits.
  double uniform(int64_t position, int bits = 53) const {
    return static_cast<double>(mix(start_ + kStep * wrapping(position)) >> (64 - bits)) /
           static_cast<double>(uint64_t{1} << bits);
  }

 private:
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15;
  static uint64_t mix(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }

  uint64_t start_;
};

template <class F>
Tensor generateRandom(const Shape& shape, DType dtype, const F& f) {
  if (!isFloat(dtype)) fail("random numbers of this kind must be floats, not {}", nameOf(dtype));
  return dtype == DType::Float64 ? generate<double>(shape, dtype, f) : generate<float>(shape, dtype, f);
}

}  // namespace

Tensor full(const Shape& shape, double value, DType dtype) {
  Tensor result = Tensor::empty(dtype, shape);
  copyElements(heldAs(Tensor::number(value), dtype).viewAs(shape, Ints(shape.size()), 0), result);
  return result;
}

Tensor arange(const Tensor& start, const Tensor& end, const Tensor& step, DType dtype) {
  const double first = start.item();
  const double stride = step.item();
  const bool whole = !isFloat(start.dtype()) && !isFloat(end.dtype()) && !isFloat(step.dtype());
  const auto exactSpan = [&] { return static_cast<long double>(end.integerAt(0)) - start.integerAt(0); };
  const auto count =
      static_cast<double>(whole ? std::ceil(exactSpan() / stride) : std::ceil((end.item() - first) / stride));
  if (!(count >= 0 && count < 0x1p56)) fail("no range goes from {} to {} in steps of {}", first, end.item(), stride);
  const Shape shape{static_cast<int64_t>(count)};
  if (!whole) return generate<double>(shape, dtype, [&](int64_t i) { return first + stride * static_cast<double>(i); });
  return generate<int64_t>(shape, dtype,
                           [from = wrapping(start.integerAt(0)), by = wrapping(step.integerAt(0))](int64_t i) {
                             return from + by * wrapping(i);
                           });
}

Tensor linspace(double start, double end, int64_t count, DType dtype) {
  const double step = count > 1 ? (end - start) / static_cast<double>(count - 1) : 0;
  // From the nearer end, so that both ends are exact.
  return generate<double>({count}, dtype, [&](int64_t i) {
    return i < std::max<int64_t>(count / 2, 1) ? start + step * static_cast<double>(i)
                                               : end - step * static_cast<double>(count - 1 - i);
  });
}

Tensor positions(const Shape& shape) {
  return generate<int64_t>(shape, DType::Int64, [](int64_t i) { return i; });
}

Tensor randomUniform(const Shape& shape, uint64_t seed, DType dtype) {
  const RandomStream stream(seed);
  // No more bits than the dtype has, or rounding could reach 1.
  const int bits = 1 - std::ilogb(limitsOf(dtype).epsilon);
  return generateRandom(shape, dtype, [&](int64_t i) { return stream.uniform(i, bits); });
}

Tensor randomNormal(const Shape& shape, uint64_t seed, DType dtype) {
  const RandomStream stream(seed);
  return generateRandom(shape, dtype, [&](int64_t i) {
    const double radius = std::sqrt(-2 * std::log(1 - stream.uniform(2 * i)));
    return radius * std::cos(2 * std::numbers::pi * stream.uniform(2 * i + 1));
  });
}

}  // namespace hookscope::ops
