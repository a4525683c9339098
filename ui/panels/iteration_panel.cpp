#include "ui/panels/iteration_panel.h"

#include <cmath>

#include "ui/models/overview.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/chart.h"

namespace hookscope::ui {

IterationPanel::IterationPanel(ViewState& state, QWidget* parent)
    : LayerPanel(state, Level::Iterations, "State and gradient by iteration", parent) {
  auto* title = new ElidedLabel("repeatedSite", Qt::ElideLeft);
  title->setFont(strongFont());
  title->setMinimumWidth(280);
  addControl(title);
  connect(&chart(), &Chart::dataChanged, title, [this, title] {
    const SiteId site = repeatedSite();
    title->setLine(site == kNoSite ? QString() : overview().outline()->fullName(site));
  });
  refresh();
}

QString IterationPanel::plot(const std::vector<Layer>& layers, ChartData& data) {
  using Style = ChartSeries::Style;
  data.axis = ChartData::Axis::Counts;
  const QColor colour = colourOf(layers.front().outputs.front()->dtype);
  ChartSeries largest{"largest |x|", Style::DashedLine, colour};
  ChartSeries norm{"output norm", Style::Line, colour};
  ChartSeries gradient{"gradient norm", Style::Line, colourOf(HookKind::Gradient)};
  for (size_t i = 0; i < layers.size(); ++i) {
    const auto x = static_cast<double>(i);
    const Statistics state = magnitudesOf(layers[i].outputs);
    if (const Trouble& trouble = overview().troubleOf(*layers[i].event); trouble.isAlarm()) {
      data.markers.push_back({{x, INFINITY}, trouble.mark});
    }
    if (state.norm > 0) {
      largest.points << QPointF(x, state.max);
      norm.points << QPointF(x, state.norm);
    } else if (state.finite() > 0) {
      data.markers.push_back({{x, -INFINITY}, Mark::Zero, colour});
    }
    const Statistics slope = magnitudesOf(layers[i].gradients);
    if (slope.finite() < slope.count) {
      data.markers.push_back({{x, INFINITY}, markOfNonFinite(slope), gradient.colour});
    } else if (slope.norm > 0) {
      gradient.points << QPointF(x, slope.norm);
    } else if (slope.count > 0) {
      data.markers.push_back({{x, -INFINITY}, Mark::Zero, gradient.colour});
    }
  }
  data.series = {largest};
  data.addLineWithDots(norm);
  if (!gradient.points.empty()) data.addLineWithDots(gradient);
  data.fitLogY();
  return {};
}

QStringList IterationPanel::describe(const Layer& layer, int /*position*/) const {
  const Statistics& first = layer.outputs.front()->statistics;
  QStringList lines{"output norm  " + formatNumber(magnitudesOf(layer.outputs).norm),
                    "range  " + formatNumber(first.min) + " to " + formatNumber(first.max)};
  if (const Trouble& trouble = overview().troubleOf(*layer.event)) lines << trouble.text;
  if (layer.gradients.empty()) return lines;
  const Statistics gradient = magnitudesOf(layer.gradients);
  const Trouble trouble = troubleOfGradient({.statistics = gradient});
  return lines << (trouble ? trouble.text : "gradient norm  " + formatNumber(gradient.norm));
}

}  // namespace hookscope::ui
