#include "ui/panels/gradient_panel.h"

#include <algorithm>
#include <cmath>

#include "ui/models/overview.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"

namespace hookscope::ui {

GradientPanel::GradientPanel(ViewState& state, QWidget* parent)
    : LayerPanel(state, Level::LeafModules, "Gradient norm by layer", parent) {
  refresh();
}

QString GradientPanel::plot(const std::vector<Layer>& layers, ChartData& data) {
  const Trace& trace = *state().trace();
  if (trace.all().gradients.empty()) {
    if (state().isJob())
      return "No gradients were sent for this step: the job ran no backward pass, or they are not watched.";
    if (trace.result() && trace.result()->loss) return "No gradient reached any layer. Check what the loss reads.";
    if (trace.result()) return "Set a loss to run the backward pass and see the gradient at each layer.";
    return "Gradients come here in the backward pass, if a loss is set.";
  }
  data.series = {{"largest |g|", ChartSeries::Style::DashedLine, colours().muted},
                 {"gradient norm", ChartSeries::Style::Line, withAlpha(colours().muted, 0.8)}};
  for (size_t i = 0; i < layers.size(); ++i) {
    const auto& gradients = layers[i].gradients;
    if (gradients.empty()) continue;
    const auto x = static_cast<double>(i);
    const Statistics s = magnitudesOf(gradients);
    if (s.nan > 0 || s.inf > 0) {
      data.markers.push_back({{x, INFINITY}, markOfNonFinite(s)});
    } else if (s.norm == 0) {
      data.markers.push_back({{x, -INFINITY}, Mark::Zero});
    } else {
      data.series[0].points << QPointF(x, s.max);
      data.series[1].points << QPointF(x, s.norm);
      addDot(data, gradients.front()->dtype, {x, s.norm});
    }
  }
  data.fitLogY();
  if (state().precision().policy != Policy::None) {
    const DType dtype = state().precision().dtype;
    const double normal = limitsOf(dtype).smallestNormal;
    if (data.y.contains(normal)) data.guides = {{normal, shortName(dtype) + " smallest normal", colours().warning}};
  }
  const bool isEmpty = data.series[1].points.empty() && data.markers.empty();
  return isEmpty && trace.result() ? "No gradient reached this level. Choose another above." : "";
}

QStringList GradientPanel::describe(const Layer& layer, int /*position*/) const {
  if (layer.gradients.empty()) return {"No gradient has reached it"};
  const Statistics s = magnitudesOf(layer.gradients);
  QStringList lines{(s.finite() < s.count ? "norm of the finite values  " : "norm  ") + formatNumber(s.norm),
                    "largest |g|  " + formatNumber(s.max)};
  if (s.zeros > 0) lines << formatCount(s.zeros) + " of " + formatCount(s.count) + " are zero";
  if (const Trouble trouble = troubleOfGradient({.statistics = s})) lines << trouble.text;
  return lines;
}

}  // namespace hookscope::ui
