#include "ui/features/features.h"

namespace hookscope::ui {

void addModelImport(const Shell& /*shell*/) {}

}  // namespace hookscope::ui
