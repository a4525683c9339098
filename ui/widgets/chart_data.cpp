#include "ui/widgets/chart_data.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace hookscope::ui {

namespace {

Span extentOf(const std::vector<ChartSeries>& all) {
  Span seen{INFINITY, -INFINITY};
  for (const ChartSeries& series : all) {
    for (const QPointF& point : series.points) seen = {std::min(seen.low, point.y()), std::max(seen.high, point.y())};
  }
  return seen.low <= seen.high ? Span{std::max(seen.low, -1e300), std::min(seen.high, 1e300)} : Span{1, 1};
}

}  // namespace

void ChartData::addLineWithDots(const ChartSeries& line) {
  series.push_back(line);
  if (x.length() <= 80 || line.points.size() == 1)
    series.push_back({{}, ChartSeries::Style::Dots, line.colour, line.points});
}

void ChartData::fitY() {
  const Span seen = extentOf(series);
  const double margin = std::max({seen.length() * 0.1, std::abs(seen.high) * 1e-3, 1e-30});
  y = {seen.low - margin, seen.high + margin};
}

void ChartData::fitLogY() {
  const Span seen = extentOf(series);
  isLogY = true;
  y = {std::max(seen.low, 1e-300) / 4, seen.high * 4};
}

const ChartSeries* ChartData::find(const QString& name) const {
  const auto found = std::find_if(series.begin(), series.end(), [&](const auto& one) { return one.name == name; });
  return found == series.end() ? nullptr : &*found;
}

QList<QPointF> thinned(const QList<QPointF>& points, Span x, int most) {
  const auto firstWhere = [&](const auto& isBefore) {
    return std::partition_point(points.begin(), points.end(), isBefore) - points.begin();
  };
  const qsizetype begin = std::max<qsizetype>(0, firstWhere([&](const QPointF& p) { return p.x() < x.low; }) - 1);
  const qsizetype end =
      std::min<qsizetype>(points.size(), firstWhere([&](const QPointF& p) { return p.x() <= x.high; }) + 1);
  const qsizetype count = end - begin;
  if (count <= most) return points.mid(begin, count);

  QList<QPointF> kept;
  const qsizetype stretches = most / 2;
  for (qsizetype stretch = 0; stretch < stretches; ++stretch) {
    qsizetype lowest = -1;
    qsizetype highest = -1;
    qsizetype odd = -1;
    for (qsizetype i = begin + count * stretch / stretches; i < begin + count * (stretch + 1) / stretches; ++i) {
      const double y = points[i].y();
      if (!std::isfinite(y)) {
        if (odd < 0) odd = i;
        continue;
      }
      if (lowest < 0 || y < points[lowest].y()) lowest = i;
      if (highest < 0 || y > points[highest].y()) highest = i;
    }
    for (const qsizetype i : std::set{lowest, highest, odd}) {
      if (i >= 0) kept << points[i];
    }
  }
  return kept;
}

std::vector<double> roundTicks(Span span, int count, double leastStep) {
  const double rough = std::max(span.length() / std::max(count, 1), leastStep);
  if (!std::isfinite(rough) || rough <= 0) return {};
  const double decade = std::pow(10, std::floor(std::log10(rough)));
  double step = 10 * decade;
  for (const double factor : {5, 2, 1}) {
    if (factor * decade >= rough) step = factor * decade;
  }
  std::vector<double> ticks;
  const double first = std::ceil(span.low / step);
  for (int i = 0; i <= count + 1 && (first + i) * step <= span.high; ++i) ticks.push_back((first + i) * step + 0.0);
  return ticks;
}

}  // namespace hookscope::ui
