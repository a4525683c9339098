#pragma once

class QWidget;

namespace hookscope::ui {

/// Makes Tab go through the fields of `content` as they are laid out. Qt would put one that is added later last in the
/// window.
void keepTabOrder(QWidget& content);

}  // namespace hookscope::ui
