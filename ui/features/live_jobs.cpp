#include "ui/features/features.h"

namespace hookscope::ui {

void addLiveJobs(const Shell& /*shell*/) {}

}  // namespace hookscope::ui
