#include "ui/panels/gradient_panel.h"

#include <algorithm>
#include <cmath>

#include "ui/models/overview.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"

namespace hookscope::ui {
namespace {

/// Of several tensors as if they were one.
Statistics combined(const std::vector<const TensorRecord*>& gradients) {
  Statistics all;
  for (const TensorRecord* gradient : gradients) {
    const Statistics& s = gradient->statistics;
    all.count += s.count;
    all.nan += s.nan;
    all.inf += s.inf;
    all.zeros += s.zeros;
    all.norm = std::hypot(all.norm, s.norm);
    all.max = std::max(all.max, s.absMax());
  }
  return all;
}

}  // namespace

GradientPanel::GradientPanel(ViewState& state, QWidget* parent)
    : LayerPanel(state, Level::LeafModules, "Gradient norm by layer", parent) {
  refresh();
}

std::vector<const TensorRecord*> GradientPanel::gradientsOf(const Layer& layer) const {
  const auto& events = state().trace()->at(layer.site).gradients;
  std::vector<const TensorRecord*> gradients;
  for (const GradientEvent* event : events) {
    if (event->place.call == layer.call) gradients.push_back(&event->gradient);
  }
  return gradients;
}

QString GradientPanel::plot(const std::vector<Layer>& layers, ChartData& data) {
  const Trace& trace = *state().trace();
  if (trace.all().gradients.empty()) {
    if (trace.result() && trace.result()->loss) return "No gradient reached any layer. Check what the loss reads.";
    if (trace.result()) return "Set a loss to run the backward pass and see the gradient at each layer.";
    return "Gradients come here in the backward pass, if a loss is set.";
  }
  data.series = {{"largest |g|", ChartSeries::Style::DashedLine, colours().muted},
                 {"gradient norm", ChartSeries::Style::Line, withAlpha(colours().muted, 0.8)}};
  Span seen{INFINITY, 0};
  for (size_t i = 0; i < layers.size(); ++i) {
    const std::vector<const TensorRecord*> gradients = gradientsOf(layers[i]);
    if (gradients.empty()) continue;
    const auto x = static_cast<double>(i);
    const Statistics s = combined(gradients);
    if (s.nan > 0 || s.inf > 0) {
      data.markers.push_back({{x, INFINITY}, s.nan > 0 ? Mark::Nan : Mark::Infinity});
    } else if (s.norm == 0) {
      data.markers.push_back({{x, -INFINITY}, Mark::Zero});
    } else {
      data.series[0].points << QPointF(x, s.max);
      data.series[1].points << QPointF(x, s.norm);
      addDot(data, gradients.front()->dtype, {x, s.norm});
      seen = {std::min(seen.low, s.max), std::max(seen.high, s.norm)};
    }
  }
  if (seen.high == 0) seen = {0.1, 10};
  data.isLogY = true;
  data.y = {std::max(seen.low, 1e-300) / 5, std::min(seen.high, 1e300) * 5};
  if (state().precision().policy != Policy::None) {
    const DType dtype = state().precision().dtype;
    const double normal = limitsOf(dtype).smallestNormal;
    if (data.y.contains(normal)) data.guides = {{normal, shortName(dtype) + " smallest normal", colours().warning}};
  }
  const bool isEmpty = data.series[1].points.empty() && data.markers.empty();
  return isEmpty && trace.result() ? "No gradient reached this level. Choose another above." : "";
}

QStringList GradientPanel::describe(const Layer& layer, int /*position*/) const {
  const std::vector<const TensorRecord*> gradients = gradientsOf(layer);
  if (gradients.empty()) return {"No gradient has reached it"};
  const Statistics s = combined(gradients);
  QStringList lines{(s.finite() < s.count ? "norm of the finite values  " : "norm  ") + formatNumber(s.norm),
                    "largest |g|  " + formatNumber(s.max)};
  if (s.zeros > 0) lines << formatCount(s.zeros) + " of " + formatCount(s.count) + " are zero";
  if (const Trouble trouble = troubleOfGradient({.statistics = s})) lines << trouble.text;
  return lines;
}

}  // namespace hookscope::ui
