#pragma once

#include <QWidget>

#include "ui/state/view_state.h"

namespace hookscope::ui {

class CastPanel : public QWidget {
  Q_OBJECT

 public:
  explicit CastPanel(ViewState& state, QWidget* parent = nullptr);
};

}  // namespace hookscope::ui
