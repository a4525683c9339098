#pragma once

#include <QWidget>

#include "ui/state/view_state.h"

namespace hookscope::ui {

class GradientPanel : public QWidget {
  Q_OBJECT

 public:
  explicit GradientPanel(ViewState& state, QWidget* parent = nullptr);
};

}  // namespace hookscope::ui
