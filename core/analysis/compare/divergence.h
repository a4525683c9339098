#pragma once

#include "core/analysis/compare/comparison.h"

namespace hookscope::compare {

/// Follows each result that differs back to where it starts. The comparison's first rows are the tensors of `guide`.
/// Of those over the tolerance, which come as Verdict::Heals, it marks the ones on the way, and sets `first`.
void findDivergence(const RecordedRun& guide, Comparison& comparison);

/// Where the first divergence is, how large, and the hook that makes it if there is one.
std::string describeDivergence(const Comparison& comparison, const std::array<const RecordedRun*, 2>& runs);

}  // namespace hookscope::compare
