#pragma once

#include <QColor>
#include <QList>
#include <QPointF>
#include <QString>
#include <vector>

#include "core/hooks/hook.h"
#include "ui/theme/marks.h"

namespace hookscope::ui {

struct Span {
  double low = 0;
  double high = 1;

  double length() const { return high - low; }
  bool contains(double value) const { return value >= low && value <= high; }
  bool operator==(const Span&) const = default;
};

struct ChartSeries {
  enum class Style : uint8_t {
    Line,
    DashedLine,
    Dots,
    Band,  ///< From `floor` up to `points`.
    Bars,  ///< Each point is the top left corner of a bar; the last is the right end.
  };

  QString name;  ///< For the legend, which leaves out a series without one.
  Style style = Style::Line;
  QColor colour;
  QList<QPointF> points;  ///< By rising x.
  QList<QPointF> floor;
};

/// All that a chart shows, as plain values.
struct ChartData {
  /// A level line, such as a dtype's limit. One that is out of range is named at the edge.
  struct Guide {
    double y = 0;
    QString label;
    QColor colour;
  };
  /// A stretch of x: with a colour it is shaded and named inside the plot; without, it is named under the axis.
  struct Zone {
    Span x;
    QString label;
    QColor colour;
  };
  /// An infinite y pins it to the top or the bottom edge.
  struct Marker {
    QPointF at;
    Mark mark = Mark::None;
    QColor colour;
  };
  struct Hook {
    double x = 0;
    HookKind kind = HookKind::Forward;
    bool enabled = true;
    bool edits = false;
  };

  Span x;
  Span y;
  bool isLogY = false;
  bool isWholeY = false;  ///< Ticks stand only at whole numbers.
  /// How x reads: as positions that `zones` name, as counts, as any numbers, or as powers of two.
  enum class Axis : uint8_t { Positions, Counts, Numbers, Exponents } axis = Axis::Positions;
  QStringList lanes;  ///< If any, they name y = 0, 1, … in place of numbers.

  std::vector<ChartSeries> series;
  std::vector<Guide> guides;
  std::vector<Zone> zones;
  std::vector<Marker> markers;
  std::vector<Hook> hooks;

  /// The dots are left out where they would run together.
  void addLineWithDots(const ChartSeries& line);
  /// Sets y to hold the points of every series. A log axis needs them positive.
  void fitY();
  void fitLogY();
  /// Null if there is none of that name.
  const ChartSeries* find(const QString& name) const;
};

constexpr int kMostChartPoints = 2000;
/// The points within `x` and one beyond each end. If they are more than `most`, each stretch keeps only its lowest,
/// its highest and its first that is not finite.
QList<QPointF> thinned(const QList<QPointF>& points, Span x, int most = kMostChartPoints);
/// About `count` round numbers within the span, no closer than `leastStep`.
std::vector<double> roundTicks(Span span, int count, double leastStep = 0);

}  // namespace hookscope::ui
