#include "core/trace/magnitudes.h"

#include <algorithm>
#include <cmath>

namespace hookscope {

bool looksMasked(const TensorRecord& record) {
  const Statistics& s = record.statistics;
  if (!isFloat(record.dtype) || s.min > -kSmallestMaskFill) return false;
  const bool isPlainMask = s.max <= 0 && s.smallestMagnitude == -s.min;
  return isPlainMask || (s.min <= -0.99 * limitsOf(record.dtype).largest && s.max < -s.min / 10);
}

bool arePossible(const Statistics& s) {
  const auto isWithin = [](int64_t part, int64_t whole) { return part >= 0 && part <= whole; };
  return isWithin(s.nan, s.count) && isWithin(s.inf, s.count - s.nan) && isWithin(s.zeros, s.count) &&
         std::isfinite(s.min) && std::isfinite(s.max) && std::isfinite(s.smallestMagnitude) && !std::isnan(s.norm);
}

void addMagnitudes(Statistics& all, const Statistics& one) {
  if (one.count > INT64_MAX - all.count) return;  // Only made-up counts get so far.
  all.count += one.count;
  all.nan += one.nan;
  all.inf += one.inf;
  all.zeros += one.zeros;
  all.norm = std::hypot(all.norm, one.norm);
  all.max = std::max(all.max, one.absMax());
}

double rootMeanSquare(const Statistics& statistics) {
  return statistics.finite() > 0 ? statistics.norm / std::sqrt(static_cast<double>(statistics.finite())) : 0;
}

}  // namespace hookscope
