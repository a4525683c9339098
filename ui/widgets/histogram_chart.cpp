#include "ui/widgets/histogram_chart.h"

#include <algorithm>
#include <cmath>

#include "ui/theme/format.h"
#include "ui/theme/theme.h"

namespace hookscope::ui {
namespace {

ChartData barChart(QList<QPointF> corners, DType dtype, ChartData::Axis axis) {
  ChartData data{.x = {corners.first().x(), corners.last().x()}, .isWholeY = true, .axis = axis};
  for (const QPointF& corner : corners) data.y.high = std::max(data.y.high, corner.y() * 1.05);
  data.series = {{"count", ChartSeries::Style::Bars, withAlpha(colourOf(dtype), 0.85), std::move(corners)}};
  return data;
}

}  // namespace

ChartData linearHistogram(const Histogram& histogram, DType dtype) {
  QList<QPointF> corners;
  if (histogram.high > histogram.low) {
    for (int bin = 0; bin <= Histogram::kLinearBins; ++bin) {
      const double share = static_cast<double>(bin) / Histogram::kLinearBins;
      corners << QPointF(std::lerp(histogram.low, histogram.high, share),
                         bin < Histogram::kLinearBins ? static_cast<double>(histogram.linear[bin]) : 0);
    }
  } else {
    double count = 0;
    for (const int64_t part : histogram.linear) count += static_cast<double>(part);
    const double at = histogram.low;
    const double reach = at == 0 ? 1 : std::abs(at) / 2;
    corners = {{at - reach, 0}, {at - reach / 40, count}, {at + reach / 40, 0}, {at + reach, 0}};
  }
  return barChart(std::move(corners), dtype, ChartData::Axis::Numbers);
}

ChartData exponentHistogram(const Histogram& histogram, DType dtype) {
  const FloatLimits half = limitsOf(DType::Float16);
  const double flush = std::log2(half.smallestSubnormal / 2);
  const double normal = std::log2(half.smallestNormal);
  const double overflow = std::log2(half.largest);
  int low = static_cast<int>(flush) - 7;
  int high = static_cast<int>(overflow) + 7;
  const auto countAt = [&](int exponent) { return histogram.byExponent[exponent - Histogram::kLowestExponent]; };
  for (int exponent = Histogram::kLowestExponent; exponent <= Histogram::kHighestExponent; ++exponent) {
    if (countAt(exponent) == 0) continue;
    low = std::min(low, exponent);
    high = std::max(high, exponent);
  }
  QList<QPointF> corners;
  for (int exponent = low; exponent <= high; ++exponent)
    corners << QPointF(exponent, static_cast<double>(countAt(exponent)));
  corners << QPointF(high + 1, 0);
  ChartData data = barChart(std::move(corners), dtype, ChartData::Axis::Exponents);
  data.zones = {{{data.x.low, flush}, "f16 flushes", colours().warning},
                {{flush, normal}, "subnormal", colours().muted},
                {{overflow, data.x.high}, "f16 overflows", colours().danger}};
  return data;
}

QString describeBar(const ChartData& histogram, double x) {
  if (histogram.series.empty()) return {};
  const QList<QPointF>& corners = histogram.series.front().points;
  const auto end = std::partition_point(corners.begin(), corners.end(), [x](const QPointF& p) { return p.x() <= x; });
  if (end == corners.begin() || end == corners.end()) return {};
  const QPointF& start = *(end - 1);
  const QString count = formatCount(static_cast<int64_t>(start.y()), "value");
  if (histogram.axis != ChartData::Axis::Exponents) {
    return formatNumber(start.x()) + " to " + formatNumber(end->x()) + '\n' + count;
  }
  return formatNumber(std::exp2(start.x()), 3) + " ≤ |x| < " + formatNumber(std::exp2(end->x()), 3) + '\n' + count;
}

}  // namespace hookscope::ui
