#pragma once

#include "core/analysis/diagnose/suspects.h"

namespace hookscope::diagnosis {

/// Ops that mend a session when they are kept in float32.
struct Widening {
  OpSet ops;
  /// How far off the result is without each of them alone, as far as that was tried.
  std::map<SiteId, double> errorWithout;
};

/// Widens the suspects until the session passes, which it may only do with all ops, and then takes back each op that
/// is not needed. Empty if no widening helps.
std::optional<Widening> findWidening(const Study& study);

}  // namespace hookscope::diagnosis
