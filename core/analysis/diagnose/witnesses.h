#pragma once

#include "core/analysis/diagnose/study.h"

/// What a 16-bit dtype did to the tensors of one call, and how a finding says so.
namespace hookscope::diagnosis {

struct Damage {
  Damage(const Tensor& rounded, const Tensor& exact);

  bool underflowsWidely() const { return flushed + blurred > 0 && (flushed + blurred) * 100 >= count; }

  int64_t count = 0;
  int64_t overflowed = 0;
  double farthest = 0;  ///< Of those that overflowed.
  int64_t flushed = 0;
  int64_t blurred = 0;  ///< So far below the normal range that they kept under two digits.
  double largestLost = 0;
  /// Values just inside ±1 that became it, as a probability or a cosine does, and the one that was furthest inside.
  int64_t saturated = 0;
  double leastSaturated = 1;
  /// The element that rounding moved furthest.
  double before = 0;
  double after = 0;
  bool areWhole = true;

 private:
  void add(double x, double y, const FloatLimits& limits);
};

/// One of a call's inputs or results, beside its exact values.
struct Witness {
  std::string subject;  ///< `mul reads the buffer mask in float16`
  Tensor values;
  Tensor exact;
  Damage damage;
  bool isResult = false;
};

/// The inputs that are cast, then the results. It takes a run or two.
std::vector<Witness> witnessesOf(const Study& study, const Call& call);

bool losesWholeNumbers(const Witness& witness);

std::string tellOverflow(const Witness& witness);
std::string tellUnderflow(const Witness& witness);
std::string tellSaturation(const Witness& witness);
std::string tellRounding(const Witness& witness);

}  // namespace hookscope::diagnosis
