#pragma once

#include <cstdint>

namespace hookscope {

/// One pass over a few thousand floats. It means nothing unless `sum` and `sumOfSquares` are finite.
struct FloatScan {
  float min = 0;
  float max = 0;
  float smallestMagnitude = 0;  ///< 0 if all values are.
  int64_t zeros = 0;
  /// Of the deviations `x * scale - pivot`.
  double sum = 0;
  double sumOfSquares = 0;
};

/// The length must be a multiple of this.
constexpr int64_t kScanStep = 32;

FloatScan scanFloats(const float* values, int64_t length, float scale, float pivot);

}  // namespace hookscope
