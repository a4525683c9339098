#pragma once

class QWidget;

namespace hookscope::ui {

/// Makes Tab go through the fields of `content` as they are laid out. Qt would put one that is added later last in the
/// window. No container in it may have a focus proxy: left behind in the order, it would send Tab round in a loop.
void keepTabOrder(QWidget& content);

}  // namespace hookscope::ui
