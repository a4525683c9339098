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

void addMagnitudes(Statistics& all, const Statistics& one) {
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
