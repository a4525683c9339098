#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>

#include "core/base/threads.h"
#include "core/tensor/exponents.h"
#include "core/tensor/population.h"
#include "core/tensor/statistics.h"

namespace hookscope {
namespace {

using Exponents = Histogram::Exponents;
using Linear = std::array<int64_t, Histogram::kLinearBins>;

int exponentBin(double x) {
  const int exponent = static_cast<int>(std::bit_cast<uint64_t>(x) >> 52 & 0x7ff) - 1023;
  return std::clamp(exponent, Histogram::kLowestExponent, Histogram::kHighestExponent) - Histogram::kLowestExponent;
}

/// Counts as many values as it can, one window of exponents a pass, and returns how many that was.
int64_t countByWindows(Exponents& counts, const float* values, int64_t length, const Statistics& statistics) {
  constexpr int kBias = 127;
  if (statistics.smallestMagnitude == 0) return length;
  const int lowest = std::ilogb(statistics.smallestMagnitude);
  if (lowest <= -kBias) return 0;  // Subnormals share their exponent with zero.
  const int64_t whole = length - length % kExponentStep;
  for (int top = std::ilogb(statistics.absMax()); top >= lowest; top -= kExponentWindow - 1) {
    const auto window = countExponents(values, whole, top + kBias);
    for (int i = 0; i < kExponentWindow - 1 && top - i >= lowest; ++i) {
      counts[top - i - Histogram::kLowestExponent] += window[i];
    }
  }
  return whole;
}

/// Sums `count(counts, values, length)` over the tensor's values.
template <class Counts, class Count>
Counts countAll(const Tensor& tensor, const Count& count) {
  const Population population(tensor);
  Counts total{};
  std::mutex mutex;
  parallelFor(population.values.count(), 2 * kElementsPerTask, [&](int64_t begin, int64_t end) {
    Counts part{};
    visitElement(population.values.dtype(),
                 [&]<class T>(T) { count(part, population.values.data<T>() + begin, end - begin); });
    const std::lock_guard lock(mutex);
    for (size_t i = 0; i < part.size(); ++i) total[i] += part[i] * population.repeats;
  });
  return total;
}

}  // namespace

Exponents exponentsOf(const Tensor& tensor, const Statistics& statistics) {
  return countAll<Exponents>(tensor, [&]<class T>(Exponents& counts, const T* values, int64_t length) {
    int64_t done = 0;
    if constexpr (std::is_same_v<T, float>) done = countByWindows(counts, values, length, statistics);
    for (; done < length; ++done) {
      const auto x = static_cast<double>(values[done]);
      if (std::isfinite(x) && x != 0) ++counts[exponentBin(x)];
    }
  });
}

Histogram histogramOf(const Tensor& tensor, const Statistics& statistics) {
  // Halved, so that the width of any range of doubles is finite.
  const double low = statistics.min / 2;
  const double width = statistics.max / 2 - low;
  const auto linear = countAll<Linear>(tensor, [=]<class T>(Linear& counts, const T* values, int64_t length) {
    for (int64_t i = 0; i < length; ++i) {
      const auto x = static_cast<double>(values[i]);
      if (!std::isfinite(x)) continue;
      const double place = width > 0 ? (x / 2 - low) / width * Histogram::kLinearBins : 0;
      ++counts[static_cast<int>(std::clamp<double>(place, 0, Histogram::kLinearBins - 1))];
    }
  });
  return {statistics.min, statistics.max, linear, exponentsOf(tensor, statistics)};
}

}  // namespace hookscope
