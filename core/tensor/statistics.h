#pragma once

#include <array>
#include <vector>

#include "core/tensor/tensor.h"

namespace hookscope {

/// The real-valued fields cover the finite values, and are 0 when there are none.
struct Statistics {
  int64_t count = 0;
  int64_t nan = 0;
  int64_t inf = 0;
  int64_t zeros = 0;
  double min = 0;
  double max = 0;
  double mean = 0;
  double std = 0;  ///< Of the population, as in NumPy.
  double norm = 0;
  double smallestMagnitude = 0;  ///< Of the values other than zero.

  int64_t finite() const { return count - nan - inf; }
  double absMax() const { return max > -min ? max : -min; }
};

Statistics statisticsOf(const Tensor& tensor);

/// Counts of the finite values.
struct Histogram {
  static constexpr int kLinearBins = 64;
  static constexpr int kLowestExponent = -149;
  static constexpr int kHighestExponent = 127;

  /// By floor(log2 |x|) - kLowestExponent, without the zeros. The end bins take what float64 holds beyond them.
  using Exponents = std::array<int64_t, kHighestExponent - kLowestExponent + 1>;

  double low = 0;
  double high = 0;
  std::array<int64_t, kLinearBins> linear{};  ///< Equal bins from `low` to `high`.
  Exponents byExponent{};
};

Histogram histogramOf(const Tensor& tensor, const Statistics& statistics);
/// That half of the histogram alone, which is many times quicker.
Histogram::Exponents exponentsOf(const Tensor& tensor, const Statistics& statistics);

/// The largest difference, as a share of the reference's largest finite value. Infinite if the shapes differ,
/// or NaN and infinities are not in the same places.
double relativeError(const Tensor& tensor, const Tensor& reference);

}  // namespace hookscope
