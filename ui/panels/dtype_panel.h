#pragma once

#include <QWidget>

#include "ui/state/view_state.h"

namespace hookscope::ui {

class DTypePanel : public QWidget {
  Q_OBJECT

 public:
  explicit DTypePanel(ViewState& state, QWidget* parent = nullptr);
};

}  // namespace hookscope::ui
