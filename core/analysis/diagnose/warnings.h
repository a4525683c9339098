#pragma once

#include "core/analysis/diagnose/study.h"

namespace hookscope::diagnosis {

/// What does no harm yet: little headroom, an overflow that nothing shows, dtypes that a framework would not mix,
/// and gradients that underflow, or vanish or explode across depth or time.
std::vector<Finding> warningsOf(const Study& study);

}  // namespace hookscope::diagnosis
