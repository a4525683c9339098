#include "ui/panels/range_panel.h"

#include <QComboBox>
#include <algorithm>
#include <array>
#include <cmath>

#include "ui/models/overview.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"

namespace hookscope::ui {
namespace {

constexpr std::array kLimitTypes{DType::Float16, DType::BFloat16, DType::Float32};

/// The float output with the largest values, which is the one at risk.
const TensorRecord* largestOf(const std::vector<const TensorRecord*>& outputs) {
  const TensorRecord* largest = nullptr;
  for (const TensorRecord* output : outputs) {
    if (isFloat(output->dtype) && (!largest || unmaskedPeak(*output) > unmaskedPeak(*largest))) largest = output;
  }
  return largest;
}

}  // namespace

RangePanel::RangePanel(ViewState& state, QWidget* parent)
    : LayerPanel(state, Level::LeafModules, "Range by layer", parent), limits_(new QComboBox) {
  limits_->setObjectName("limits");
  limits_->setAccessibleName("Limits");
  limits_->setToolTip("Whose limits to draw");
  for (const DType dtype : kLimitTypes) limits_->addItem(toQt(nameOf(dtype)) + " limits");
  addControl(limits_);
  connect(limits_, &QComboBox::currentIndexChanged, this, [this] { refresh(); });
  const auto followPrecision = [this] {
    const PrecisionSpec& precision = this->state().precision();
    if (precision.policy == Policy::None || std::exchange(followed_, precision.dtype) == precision.dtype) return;
    limits_->setCurrentIndex(precision.dtype == DType::BFloat16 ? 1 : 0);
  };
  connect(&state, &ViewState::traceReset, this, followPrecision);
  followPrecision();
  refresh();
}

const Trouble& RangePanel::troubleOf(const Layer& layer) const {
  // An overflow inside a module may not reach its output, and must not be missed for that.
  const Trouble& within = overview().trouble(layer.site, true);
  const bool isCalledOnce = state().trace()->at(layer.site).calls.size() == 1;
  if (!layer.event) return within;
  const Trouble& own = overview().troubleOf(*layer.event);
  const bool isWorseInside = !own || within.mark == Mark::Overflow;
  return isCalledOnce && !within.isOfGradient && isWorseInside ? within : own;
}

QString RangePanel::plot(const std::vector<Layer>& layers, ChartData& data) {
  using Style = ChartSeries::Style;
  data.series = {{"down to the smallest", Style::Band, withAlpha(colours().muted, 0.13)},
                 {"RMS", Style::DashedLine, colours().muted},
                 {"largest |x|", Style::Line, withAlpha(colours().muted, 0.8)}};
  Span seen{1, 1};
  bool hasFloats = false;
  for (size_t i = 0; i < layers.size(); ++i) {
    const TensorRecord* output = largestOf(layers[i].outputs);
    if (!output) continue;
    hasFloats = true;
    const auto x = static_cast<double>(i);
    const Statistics& s = output->statistics;
    const double peak = unmaskedPeak(*output);
    if (const Trouble& trouble = troubleOf(layers[i])) {
      const double y = trouble.isAlarm() ? INFINITY : (trouble.mark == Mark::Flush ? -INFINITY : peak);
      data.markers.push_back({{x, y}, trouble.mark});
    } else if (s.count > 0 && s.zeros == s.count) {
      data.markers.push_back({{x, -INFINITY}, Mark::Zero, colours().muted});
    }
    if (peak == 0) continue;
    data.series[0].points << QPointF(x, peak);
    data.series[0].floor << QPointF(x, s.smallestMagnitude);
    if (!looksMasked(*output)) data.series[1].points << QPointF(x, rootMeanSquare(s));
    data.series[2].points << QPointF(x, peak);
    addDot(data, output->dtype, {x, peak});
    seen = {std::min(seen.low, peak), std::max(seen.high, peak)};
  }

  const DType dtype = kLimitTypes[limits_->currentIndex()];
  const FloatLimits limits = limitsOf(dtype);
  const double flush = limits.smallestSubnormal / 2;
  data.guides = {{limits.largest, shortName(dtype) + " largest " + formatNumber(limits.largest, 3), colours().danger},
                 {limits.smallestNormal, "smallest normal " + formatNumber(limits.smallestNormal, 2), colours().muted},
                 {flush, "flush " + formatNumber(flush, 2), colours().warning}};
  // Float16's range is always in view; a wider one would squeeze the data into a line.
  data.isLogY = true;
  data.y = {std::clamp(seen.low / 10, 1e-300, 1e-9), std::clamp(seen.high, 1e5, 1e300) * 30};
  return hasFloats ? "" : "Nothing at this level gives out floats. Choose another above.";
}

QStringList RangePanel::describe(const Layer& layer, int /*position*/) const {
  const TensorRecord* output = largestOf(layer.outputs);
  if (!output) return {"No float output"};
  const Statistics& s = output->statistics;
  QStringList lines{toQt(nameOf(output->dtype)) + "  " + formatShape(output->shape)};
  if (s.finite() > 0) {
    lines << "largest |x|  " + formatNumber(s.absMax()) + (looksMasked(*output) ? " (a mask, not drawn)" : "")
          << "RMS  " + formatNumber(rootMeanSquare(s)) << "smallest |x|  " + formatNumber(s.smallestMagnitude);
  }
  if (const Trouble& trouble = troubleOf(layer)) lines << trouble.text;
  return lines;
}

}  // namespace hookscope::ui
