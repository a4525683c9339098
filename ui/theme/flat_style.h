#pragma once

class QStyle;

namespace hookscope::ui {

/// Fusion without its gradients and pictures, and with outlines that show on a dark background. The caller owns it.
QStyle* makeFlatStyle();

}  // namespace hookscope::ui
