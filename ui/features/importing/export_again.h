#pragma once

#include "ui/features/features.h"

namespace hookscope::ui {

/// The menu item that exports the open model with another value for a kwarg, and the offer of it after such an edit.
void addExportAgain(const Shell& shell);

}  // namespace hookscope::ui
