#include "ui/panels/graph_panel.h"

#include <QBoxLayout>
#include <QGridLayout>
#include <QToolButton>

#include "ui/widgets/controls.h"
#include "ui/widgets/graph_view.h"

namespace hookscope::ui {

GraphPanel::GraphPanel(ViewState& state, QWidget* parent) : QWidget(parent) {
  auto* view = new GraphView(state);
  auto* buttons = new QWidget;
  QHBoxLayout* bar = addBar(*panelLayout(*buttons));
  bar->setContentsMargins(4, 2, 4, 2);
  bar->setSpacing(0);
  const auto add = [&](const QString& text, const QString& tooltip, const QString& name, const auto& action) {
    QToolButton* button = barButton(text, tooltip, name);
    bar->addWidget(button);
    connect(button, &QToolButton::clicked, view, action);
    return button;
  };
  Spotlight& spotlight = Spotlight::of(state);
  QToolButton* hidePath =
      add("Hide path", "Stop showing the finding's path (Esc)", "graphHidePath", [&spotlight] { spotlight.clear(); });
  hidePath->hide();
  connect(&spotlight, &Spotlight::changed, hidePath,
          [&spotlight, hidePath] { hidePath->setVisible(spotlight.finding() != nullptr); });
  connect(&state, &ViewState::modelChanged, hidePath, &QWidget::hide);
  add("Overview", "Fold the graph to its first view", "graphOverview", [view] { view->showOverview(); });
  add("Fit", "Show the whole graph (0)", "graphFit", [view] { view->fit(); });
  add("−", "Zoom out (-)", "graphZoomOut", [view] { view->zoomBy(0.8); });
  add("+", "Zoom in (+)", "graphZoomIn", [view] { view->zoomBy(1.25); });

  auto* layout = new QGridLayout(this);
  layout->setContentsMargins(0, 0, 0, 0);
  layout->addWidget(view, 0, 0);
  layout->addWidget(buttons, 0, 0, Qt::AlignBottom | Qt::AlignRight);
  buttons->setVisible(state.model() != nullptr);
  connect(&state, &ViewState::modelChanged, buttons, &QWidget::show);
  setFocusProxy(view);
}

}  // namespace hookscope::ui
