#pragma once

#include <QWidget>

#include "ui/state/view_state.h"

namespace hookscope::ui {

/// The graph, with its buttons floating in a corner.
class GraphPanel : public QWidget {
  Q_OBJECT

 public:
  explicit GraphPanel(ViewState& state, QWidget* parent = nullptr);
};

}  // namespace hookscope::ui
