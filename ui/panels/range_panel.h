#pragma once

#include <QWidget>

#include "ui/state/view_state.h"

namespace hookscope::ui {

class RangePanel : public QWidget {
  Q_OBJECT

 public:
  explicit RangePanel(ViewState& state, QWidget* parent = nullptr);
};

}  // namespace hookscope::ui
