#include "ui/features/features.h"

namespace hookscope::ui {

void addRecovery(const Shell& /*shell*/) {}

}  // namespace hookscope::ui
