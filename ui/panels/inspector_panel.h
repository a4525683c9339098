#pragma once

#include <QWidget>

#include "ui/state/view_state.h"

namespace hookscope::ui {

class InspectorPanel : public QWidget {
  Q_OBJECT

 public:
  explicit InspectorPanel(ViewState& state, QWidget* parent = nullptr);
};

}  // namespace hookscope::ui
