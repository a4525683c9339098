#pragma once

#include <QWidget>

#include "ui/state/view_state.h"

namespace hookscope::ui {

class ModelTreePanel : public QWidget {
  Q_OBJECT

 public:
  explicit ModelTreePanel(ViewState& state, QWidget* parent = nullptr);
  void focusSearch();
};

}  // namespace hookscope::ui
