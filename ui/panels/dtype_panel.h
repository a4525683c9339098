#pragma once

#include "ui/panels/layer_panel.h"

namespace hookscope::ui {

/// The dtype that each layer answers in, and the casts made on the way.
class DTypePanel : public LayerPanel {
  Q_OBJECT

 public:
  explicit DTypePanel(ViewState& state, QWidget* parent = nullptr);

 protected:
  QString plot(const std::vector<Layer>& layers, ChartData& data) override;
  QStringList describe(const Layer& layer, int position) const override;

 private:
  void findCasts(const std::vector<Layer>& layers);

  std::vector<std::vector<const CastEvent*>> casts_;  ///< By position.
};

}  // namespace hookscope::ui
