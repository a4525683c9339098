#include "ui/features/features.h"

namespace hookscope::ui {

void addReloading(const Shell& /*shell*/) {}

}  // namespace hookscope::ui
