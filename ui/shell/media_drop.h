#pragma once

#include "ui/shell/workbench.h"

namespace hookscope::ui {

class Banner;

/// Hands an image or a sound to the input that suits it, or says in `banner` that none does. False for any other
/// file. `under` is the widget that it was dropped on, or null.
bool dropMedia(const Path& file, const QWidget* under, Workbench& workbench, Banner& banner);

}  // namespace hookscope::ui
