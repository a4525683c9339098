#include "ui/features/features.h"

namespace hookscope::ui {

void addTakeHome(const Shell& /*shell*/) {}

}  // namespace hookscope::ui
