#pragma once

class QApplication;

namespace hookscope::ui {

/// From now on, a ring marks the list, plot, tab or flat button that the keys have taken the focus to. Fields and
/// ordinary buttons show theirs themselves.
void showKeyboardFocus(QApplication& application);

}  // namespace hookscope::ui
