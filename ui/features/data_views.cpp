#include "ui/features/features.h"

namespace hookscope::ui {

void addDataViews(const Shell& /*shell*/) {}

}  // namespace hookscope::ui
