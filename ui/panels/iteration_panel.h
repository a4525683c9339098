#pragma once

#include "ui/panels/layer_panel.h"

namespace hookscope::ui {

/// State and gradient by iteration, for a selected site that runs many times.
class IterationPanel : public LayerPanel {
  Q_OBJECT

 public:
  explicit IterationPanel(ViewState& state, QWidget* parent = nullptr);

 protected:
  QString plot(const std::vector<Layer>& layers, ChartData& data) override;
  QStringList describe(const Layer& layer, int position) const override;
};

}  // namespace hookscope::ui
