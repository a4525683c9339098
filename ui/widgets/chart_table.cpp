#include "ui/widgets/chart_table.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ui/widgets/saving.h"

namespace hookscope::ui {
namespace {

using Style = ChartSeries::Style;

QString nameOf(Mark mark) {
  constexpr std::array kNames{"mark",     "all zero", "flushed", "near the limit", "unknown op", "infinity",
                              "overflow", "NaN",      "failure", "cast",           "paused"};
  const auto index = static_cast<size_t>(mark);
  return kNames[index < kNames.size() ? index : 0];
}

/// Dots on a line only decorate it.
bool repeatsAnother(const ChartSeries& series, const ChartData& data) {
  const auto isSame = [&](const ChartSeries& other) { return !other.name.isEmpty() && other.points == series.points; };
  return series.name.isEmpty() && std::ranges::any_of(data.series, isSame);
}

class Rows {
 public:
  Rows(CsvWriter& csv, const ChartData& data, const std::map<double, QString>& names)
      : csv_(csv), data_(data), names_(names), hasEnds_(has(Style::Bars)), hasFloors_(has(Style::Band)) {
    const QString x = data.axis == ChartData::Axis::Exponents ? "log2 |x|" : "x";
    csv.text("series").text(x);
    if (hasEnds_) csv.text(x + " end");
    if (!names.empty()) csv.text("name");
    csv.text("y");
    if (hasFloors_) csv.text("y floor");
    csv.endRow();
  }

  void add(const QString& series, double x, std::optional<double> y, std::optional<double> end = {},
           std::optional<double> floor = {}) {
    csv_.text(series).number(x);
    if (hasEnds_) addNumber(end);
    if (!names_.empty()) csv_.text(names_.contains(x) ? names_.at(x) : QString());
    if (y && *y >= 0 && *y < static_cast<double>(data_.lanes.size()) && *y == std::floor(*y)) {
      csv_.text(data_.lanes[static_cast<qsizetype>(*y)]);
    } else {
      addNumber(y);
    }
    if (hasFloors_) addNumber(floor);
    csv_.endRow();
  }

 private:
  bool has(Style style) const { return std::ranges::count(data_.series, style, &ChartSeries::style) > 0; }
  void addNumber(std::optional<double> value) { value ? csv_.number(*value) : csv_.text({}); }

  CsvWriter& csv_;
  const ChartData& data_;
  const std::map<double, QString>& names_;
  bool hasEnds_;
  bool hasFloors_;
};

}  // namespace

void writeChart(CsvWriter& csv, const ChartData& data, const std::map<double, QString>& names) {
  Rows rows(csv, data, names);
  for (const ChartSeries& series : data.series) {
    if (repeatsAnother(series, data)) continue;
    const bool isBars = series.style == Style::Bars;
    for (qsizetype i = 0; i + (isBars ? 1 : 0) < series.points.size(); ++i) {
      rows.add(series.name, series.points[i].x(), series.points[i].y(),
               isBars ? std::optional(series.points[i + 1].x()) : std::nullopt,
               i < series.floor.size() ? std::optional(series.floor[i].y()) : std::nullopt);
    }
  }
  // A mark's height is only where it is drawn.
  for (const ChartData::Marker& marker : data.markers) rows.add("mark: " + nameOf(marker.mark), marker.at.x(), {});
}

}  // namespace hookscope::ui
