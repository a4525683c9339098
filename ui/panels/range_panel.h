#pragma once

#include "ui/panels/layer_panel.h"

namespace hookscope::ui {

struct Trouble;

/// The magnitudes of each layer's output, against a dtype's limits.
class RangePanel : public LayerPanel {
  Q_OBJECT

 public:
  explicit RangePanel(ViewState& state, QWidget* parent = nullptr);

 protected:
  QString plot(const std::vector<Layer>& layers, ChartData& data) override;
  QStringList describe(const Layer& layer, int position) const override;

 private:
  const Trouble& troubleOf(const Layer& layer) const;

  QComboBox* limits_;
  DType followed_ = DType::Float16;  ///< The dtype of the last run's policy.
};

}  // namespace hookscope::ui
