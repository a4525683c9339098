#include "ui/models/curve_plot.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ui/theme/format.h"
#include "ui/theme/theme.h"

namespace hookscope::ui {
namespace {

using Flaw = Curve::Flaw;

void addMark(ChartData& data, int step, double edge, Mark mark) {
  constexpr double kMostMarks = 400;
  const bool overlaps = !data.markers.empty() && data.markers.back().mark == mark &&
                        std::abs(step - data.markers.back().at.x()) < data.x.length() / kMostMarks;
  if (!overlaps) data.markers.push_back({QPointF(step, edge), mark});
}

}  // namespace

QList<QPointF> pointsOf(const Curve& curve, bool isLog) {
  QList<QPointF> points;
  const auto add = [&](const QPointF& point) {
    if (!isLog || point.y() > 0) points << point;
  };
  for (const Curve::Stretch& stretch : curve.stretches()) {
    if (!stretch.hasFinite()) continue;
    const QPointF low(stretch.lowStep, stretch.low);
    const QPointF high(stretch.highStep, stretch.high);
    if (stretch.lowStep < stretch.highStep) add(low);
    add(high);
    if (stretch.lowStep > stretch.highStep) add(low);
  }
  return points;
}

void markFlaws(ChartData& data, const Curve& curve, bool isLog) {
  for (const Curve::Stretch& stretch : curve.stretches()) {
    if (stretch.flaw != Flaw::None) {
      addMark(data, stretch.flawStep, INFINITY, stretch.flaw == Flaw::Nan ? Mark::Nan : Mark::Infinity);
    } else if (isLog && stretch.low <= 0) {
      addMark(data, stretch.lowStep, -INFINITY, Mark::Zero);
    }
  }
}

void markSkips(ChartData& data, const Curve& skips) {
  for (const Curve::Stretch& stretch : skips.stretches()) addMark(data, stretch.first, INFINITY, Mark::Overflow);
}

int stepNear(const Curve& curve, double x, double reach) {
  std::optional<Curve::Stretch> near;
  for (const Curve::Stretch& stretch : curve.stretches()) {
    if (reach < 1 || stretch.last < x - reach || stretch.first > x + reach) continue;
    if (!near) near = stretch;
    near->absorb(stretch);
  }
  if (!near) return static_cast<int>(std::clamp(std::round(x), 0.0, 2e9));
  return near->flaw != Flaw::None ? near->flawStep : near->highStep;
}

QString valueAt(const Curve& curve, int step, int digits) {
  const Curve::Stretch* stretch = curve.at(step);
  if (!stretch) return {};
  QStringList parts;
  if (stretch->flaw != Flaw::None) parts << (stretch->flaw == Flaw::Nan ? "NaN" : "inf");
  if (stretch->hasFinite()) parts << formatNumber(stretch->high, digits);
  if (stretch->low < stretch->high) parts.last().prepend(formatNumber(stretch->low, digits) + " to ");
  return parts.join(", else ");
}

QColor colourOfRank(int rank) {
  constexpr std::array<QRgb, 7> kOthers{0xE69F00, 0x009E73, 0xCC79A7, 0x56B4E9, 0xD55E00, 0xB5A800, 0x888888};
  const size_t index = rank % (kOthers.size() + 1);
  return index == 0 ? colours().accent : QColor(kOthers[index - 1]);
}

}  // namespace hookscope::ui
