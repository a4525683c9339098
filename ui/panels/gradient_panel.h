#pragma once

#include "ui/panels/layer_panel.h"

namespace hookscope::ui {

/// The norm of the gradient that reaches each layer's output.
class GradientPanel : public LayerPanel {
  Q_OBJECT

 public:
  explicit GradientPanel(ViewState& state, QWidget* parent = nullptr);

 protected:
  QString plot(const std::vector<Layer>& layers, ChartData& data) override;
  QStringList describe(const Layer& layer, int position) const override;
};

}  // namespace hookscope::ui
