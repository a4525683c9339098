#include "ui/features/features.h"

namespace hookscope::ui {

void addBundles(const Shell& /*shell*/) {}

}  // namespace hookscope::ui
