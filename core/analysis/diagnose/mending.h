#pragma once

#include "core/analysis/diagnose/study.h"

namespace hookscope::diagnosis {

/// Adds a finding for each of the study's faults, and gives the study with their fixes applied. It takes first what
/// float32 has too, then the outputs, then the gradients, since each may hide the next.
Study mend(Study study, std::vector<Finding>& findings);

}  // namespace hookscope::diagnosis
