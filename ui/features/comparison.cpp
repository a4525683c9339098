#include "ui/features/features.h"

namespace hookscope::ui {

void addComparison(const Shell& /*shell*/) {}

}  // namespace hookscope::ui
