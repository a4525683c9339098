#pragma once

#include <set>

#include "core/analysis/diagnose/study.h"

namespace hookscope::diagnosis {

using OpSet = std::set<SiteId>;

/// The ops that a float32 override would change.
OpSet candidatesOf(const Study& study);
/// Keeps these candidates in float32. Many are named by the modules that they fill.
Fix wideningOf(const Study& study, const OpSet& ops);

/// The candidates that give or read a value which float32 shows to be too large for their dtype.
/// It finds an overflow that an earlier one hides.
OpSet outOfRange(const Study& study);
/// The candidates by how likely each is to be a cause in this profile's run: those that make far more error than
/// they inherit, then their neighbours.
std::vector<SiteId> rankSuspects(const Study& study, const Profile& profile);

/// The parts of `ops` that hand values to each other, in running order, and each in running order.
std::vector<std::vector<SiteId>> connectedParts(const Study& study, const OpSet& ops);

}  // namespace hookscope::diagnosis
