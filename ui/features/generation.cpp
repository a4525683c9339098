#include "ui/features/features.h"

namespace hookscope::ui {

void addGeneration(const Shell& /*shell*/) {}

}  // namespace hookscope::ui
