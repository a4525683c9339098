#include "core/ops/rows.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/ops/rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace hookscope::ops::rows::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace hn = hwy::HWY_NAMESPACE;

/// Calls `step(tag, i)` with whole vectors, and then with single lanes.
template <class T, class Step>
HWY_INLINE void forEachVector(int64_t count, const Step& step) {
  const hn::ScalableTag<T> whole;
  const int64_t lanes = hn::Lanes(whole);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) step(whole, i);
  for (; i < count; ++i) step(hn::CappedTag<T, 1>(), i);
}

template <class T>
void sumsAround(const T* x, int64_t count, T center, double& sum, double& squares) {
  constexpr int64_t kBlock = 512;  // Longer runs are added up in float64.
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  const auto middle = hn::Set(d, center);
  double total = 0;
  double totalSquares = 0;
  int64_t i = 0;
  while (i + 2 * lanes <= count) {
    auto sum0 = hn::Zero(d), sum1 = sum0, squares0 = sum0, squares1 = sum0;
    for (const int64_t end = std::min(count, i + kBlock); i + 2 * lanes <= end; i += 2 * lanes) {
      const auto first = hn::Sub(hn::LoadU(d, x + i), middle);
      const auto second = hn::Sub(hn::LoadU(d, x + i + lanes), middle);
      sum0 = hn::Add(sum0, first);
      sum1 = hn::Add(sum1, second);
      squares0 = hn::MulAdd(first, first, squares0);
      squares1 = hn::MulAdd(second, second, squares1);
    }
    total += hn::GetLane(hn::SumOfLanes(d, hn::Add(sum0, sum1)));
    totalSquares += hn::GetLane(hn::SumOfLanes(d, hn::Add(squares0, squares1)));
  }
  for (; i < count; ++i) {
    const T distance = x[i] - center;
    total += distance;
    totalSquares += distance * distance;
  }
  sum = total;
  squares = totalSquares;
}

template <class T>
void rescale(const T* x, int64_t count, T center, T factor, const T* weight, const T* bias, T* out) {
  forEachVector<T>(count, [=](auto d, int64_t i) HWY_ATTR {
    auto value = hn::Mul(hn::Sub(hn::LoadU(d, x + i), hn::Set(d, center)), hn::Set(d, factor));
    if (weight != nullptr && bias != nullptr) {
      value = hn::MulAdd(value, hn::LoadU(d, weight + i), hn::LoadU(d, bias + i));
    } else if (weight != nullptr) {
      value = hn::Mul(value, hn::LoadU(d, weight + i));
    } else if (bias != nullptr) {
      value = hn::Add(value, hn::LoadU(d, bias + i));
    }
    hn::StoreU(value, d, out + i);
  });
}

template <class T>
void multiplyAdd(const T* x, int64_t count, T factor, T offset, T* out) {
  forEachVector<T>(count, [=](auto d, int64_t i) HWY_ATTR {
    hn::StoreU(hn::MulAdd(hn::LoadU(d, x + i), hn::Set(d, factor), hn::Set(d, offset)), d, out + i);
  });
}

/// Keeps `Width` vectors of sums in registers. Returns the first column that it left.
template <int Width, class Tag, class T>
HWY_INLINE int64_t timesPanels(Tag d, const T* x, int64_t depth, const T* matrix, int64_t columns, int64_t first,
                               T* out) {
  const int64_t lanes = hn::Lanes(d);
  for (; first + Width * lanes <= columns; first += Width * lanes) {
    hn::Vec<Tag> sums[Width];
#pragma GCC unroll 8
    for (int i = 0; i < Width; ++i) sums[i] = hn::Zero(d);
    const T* row = matrix + first;
    for (int64_t k = 0; k < depth; ++k, row += columns) {
      const auto factor = hn::Set(d, x[k]);
#pragma GCC unroll 8
      for (int i = 0; i < Width; ++i) sums[i] = hn::MulAdd(factor, hn::LoadU(d, row + i * lanes), sums[i]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < Width; ++i) hn::StoreU(sums[i], d, out + first + i * lanes);
  }
  return first;
}

template <class T>
void timesMatrix(const T* x, int64_t depth, const T* matrix, int64_t columns, const T* bias, T* out) {
  int64_t done = timesPanels<8>(hn::ScalableTag<T>(), x, depth, matrix, columns, 0, out);
  done = timesPanels<1>(hn::ScalableTag<T>(), x, depth, matrix, columns, done, out);
  timesPanels<1>(hn::CappedTag<T, 1>(), x, depth, matrix, columns, done, out);
  if (bias == nullptr) return;
  forEachVector<T>(columns, [=](auto d, int64_t i) HWY_ATTR {
    hn::StoreU(hn::Add(hn::LoadU(d, out + i), hn::LoadU(d, bias + i)), d, out + i);
  });
}

template <class T>
constexpr Kernels<T> kKernels{sumsAround<T>, rescale<T>, multiplyAdd<T>, timesMatrix<T>};

void chooseKernels(Kernels<float>& singles, Kernels<double>& doubles) {
  singles = kKernels<float>;
  doubles = kKernels<double>;
}

}  // namespace hookscope::ops::rows::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <tuple>

namespace hookscope::ops::rows {

HWY_EXPORT(chooseKernels);

template <class T>
const Kernels<T>& kernels() {
  static const auto chosen = [] {
    std::tuple<Kernels<float>, Kernels<double>> both;
    HWY_DYNAMIC_DISPATCH(chooseKernels)(std::get<0>(both), std::get<1>(both));
    return both;
  }();
  return std::get<Kernels<T>>(chosen);
}

template const Kernels<float>& kernels();
template const Kernels<double>& kernels();

}  // namespace hookscope::ops::rows
#endif
