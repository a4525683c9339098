#pragma once

#include <string_view>

#include "core/analysis/compare/comparison.h"
#include "core/analysis/compare/sweep.h"

namespace hookscope::compare {

/// As reports spell them.
std::string_view nameOf(Match match);
std::string_view nameOf(Verdict verdict);

/// Writes `report.json`, and `tensors.npz` with both runs' outputs and first diverging tensor.
void writeComparison(const Comparison& comparison, const std::array<Path, 2>& files, const Path& folder);
/// Writes `report.json`.
void writeSweep(const Sweep& sweep, const Path& folder);

}  // namespace hookscope::compare
