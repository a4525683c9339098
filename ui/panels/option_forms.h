#pragma once

class QWidget;

namespace hookscope::ui {

class Workspace;

/// The `[train]` table, under the check box that adds and removes it.
QWidget* makeTrainingForm(Workspace& workspace);
/// Paddle's options in `[precision]`. It shows only under that policy.
QWidget* makePaddleForm(Workspace& workspace);

}  // namespace hookscope::ui
