#pragma once

#include <QRectF>

#include "ui/widgets/chart_data.h"

class QPainter;

namespace hookscope::ui {

/// Maps a chart's data to pixels, and draws what lies behind and in front of its series.
struct ChartFrame {
  const ChartData& data;
  QRectF plot;
  Span x;
  Span y;  ///< In powers of ten, on a log axis.

  /// `value` on the y axis, held within the chart's whole range.
  double scaled(double value) const;
  double pixelX(double value) const { return plot.left() + (value - x.low) / x.length() * plot.width(); }
  double pixelY(double scaledY) const { return plot.bottom() - (scaledY - y.low) / y.length() * plot.height(); }
  double valueX(double pixel) const { return x.low + (pixel - plot.left()) / plot.width() * x.length(); }
  double scaledY(double pixel) const { return y.low + (plot.bottom() - pixel) / plot.height() * y.length(); }

  void paintBehind(QPainter& painter) const;
  void paintInFront(QPainter& painter) const;

 private:
  void paintZones(QPainter& painter) const;
  void paintXAxis(QPainter& painter) const;
  void paintYAxis(QPainter& painter) const;
  void paintGuides(QPainter& painter) const;
};

/// The whole y range in the units of ChartFrame::y.
Span scaledRange(const ChartData& data);
/// Right-aligned in `box`; entries that do not fit are left out.
void paintLegend(QPainter& painter, const QRectF& box, const ChartData& data);

}  // namespace hookscope::ui
