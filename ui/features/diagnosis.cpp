#include "ui/features/features.h"

namespace hookscope::ui {

void addDiagnosis(const Shell& /*shell*/) {}

}  // namespace hookscope::ui
