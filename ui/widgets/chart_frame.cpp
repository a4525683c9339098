#include "ui/widgets/chart_frame.h"

#include <QPainter>
#include <algorithm>
#include <cmath>
#include <set>

#include "ui/theme/format.h"
#include "ui/theme/theme.h"

namespace hookscope::ui {
namespace {

constexpr double kLabelHeight = 14;
constexpr int kOneLine = Qt::TextSingleLine | Qt::TextDontClip | Qt::AlignVCenter;

QString powerOfTwo(int exponent) {
  const QString raised = QStringLiteral("⁰¹²³⁴⁵⁶⁷⁸⁹");
  QString text = "2";
  for (const QChar digit : QString::number(exponent)) text += digit == '-' ? QChar(u'⁻') : raised[digit.digitValue()];
  return text;
}

}  // namespace

Span scaledRange(const ChartData& data) {
  return data.isLogY ? Span{std::log10(data.y.low), std::log10(data.y.high)} : data.y;
}

double ChartFrame::scaled(double value) const {
  const double held = std::isnan(value) ? data.y.high : std::clamp(value, data.y.low, data.y.high);
  return data.isLogY ? std::log10(held) : held;
}

void ChartFrame::paintBehind(QPainter& painter) const {
  painter.setFont(smallFont());
  painter.setRenderHint(QPainter::Antialiasing, false);
  paintZones(painter);
  paintYAxis(painter);
  paintXAxis(painter);
}

void ChartFrame::paintZones(QPainter& painter) const {
  double labelEnd = 0;
  double width = 0;
  bool isShaded = false;
  for (const ChartData::Zone& zone : data.zones) {
    isShaded = !isShaded;
    const QRectF box =
        QRectF(QPointF(pixelX(zone.x.low), plot.top()), QPointF(pixelX(zone.x.high), plot.bottom())).intersected(plot);
    // Of thousands of thin zones most have no room for a name, which is slow to measure.
    const bool isCrowded = box.width() < 1 && !zone.colour.isValid() && box.left() - width / 2 < labelEnd;
    if (box.isEmpty() || isCrowded) continue;
    width = painter.fontMetrics().horizontalAdvance(zone.label);
    if (zone.colour.isValid()) {
      painter.fillRect(box, withAlpha(zone.colour, 0.11));
      painter.setPen(zone.colour);
      const double left = std::clamp(box.center().x() - width / 2, 0.0, std::max(0.0, plot.right() + 6 - width));
      if (left < labelEnd) continue;
      painter.drawText(QRectF(left, plot.top() - kLabelHeight, width, kLabelHeight), kOneLine, zone.label);
      labelEnd = left + width + 4;
      continue;
    }
    if (!isShaded && box.width() > 3) painter.fillRect(box, withAlpha(colours().muted, 0.04));
    const double left = box.center().x() - width / 2;
    if (left < labelEnd || left + width > plot.right() + 10) continue;
    painter.setPen(colours().muted);
    painter.drawText(QRectF(left, plot.bottom() + 3, width, kLabelHeight), kOneLine, zone.label);
    labelEnd = left + width + 6;
  }
}

void ChartFrame::paintYAxis(QPainter& painter) const {
  const auto paintTick = [&](double at, const QString& label) {
    if (!y.contains(at)) return;
    const double pixel = std::round(pixelY(at));
    painter.setPen(colours().grid);
    painter.drawLine(QLineF(plot.left(), pixel, plot.right(), pixel));
    painter.setPen(colours().muted);
    painter.drawText(QRectF(0, pixel - 7, plot.left() - 5, kLabelHeight), kOneLine | Qt::AlignRight, label);
  };
  for (int lane = 0; lane < data.lanes.size(); ++lane) paintTick(lane, data.lanes[lane]);
  if (!data.lanes.empty()) return;
  const bool isFine = data.isLogY && y.length() < 1.5;
  const int count = std::max(2, static_cast<int>(plot.height() / 22));
  if (isFine) {
    for (const double tick : roundTicks({std::pow(10, y.low), std::pow(10, y.high)}, count / 2 + 1)) {
      paintTick(std::log10(tick), formatNumber(tick, 3));
    }
    return;
  }
  for (const double tick : roundTicks(y, count, data.isLogY || data.isWholeY ? 1 : 0)) {
    const double value = data.isLogY ? std::pow(10, tick) : tick;
    paintTick(tick, data.isLogY && std::abs(tick) > 2 ? QString("1e%1").arg(tick) : formatNumber(value));
  }
}

void ChartFrame::paintXAxis(QPainter& painter) const {
  painter.setPen(colours().line);
  painter.drawLine(QLineF(plot.bottomLeft(), plot.bottomRight()));
  if (data.axis == ChartData::Axis::Positions) return;
  const bool isExponent = data.axis == ChartData::Axis::Exponents;
  const double reach = std::max(std::abs(x.low), std::abs(x.high));
  const int digits = std::clamp(static_cast<int>(std::log10(reach / x.length())) + 3, 3, 9);
  const int mostTicks = static_cast<int>(plot.width() / (isExponent ? 30 : 46));
  for (const double tick : roundTicks(x, mostTicks, data.axis == ChartData::Axis::Numbers ? 0.0 : 1.0)) {
    const double pixel = std::round(pixelX(tick));
    painter.setPen(colours().line);
    painter.drawLine(QLineF(pixel, plot.bottom(), pixel, plot.bottom() + 3));
    painter.setPen(colours().muted);
    painter.drawText(QRectF(pixel - 40, plot.bottom() + 4, 80, kLabelHeight), kOneLine | Qt::AlignHCenter,
                     isExponent ? powerOfTwo(static_cast<int>(tick)) : formatNumber(tick, digits));
  }
}

void ChartFrame::paintGuides(QPainter& painter) const {
  QStringList above;
  QStringList below;
  constexpr double kMarkerRow = 12;
  double labelBottom = -1;
  const auto paintLabel = [&](double top, const QString& label, const QColor& colour) {
    const double width = painter.fontMetrics().horizontalAdvance(label) + 6;
    const QRectF box(plot.right() - width, top, width, kLabelHeight - 2);
    painter.fillRect(box, withAlpha(colours().base, 0.75));
    painter.setPen(colour);
    painter.drawText(box, kOneLine | Qt::AlignHCenter, label);
    labelBottom = box.bottom();
  };
  for (const ChartData::Guide& guide : data.guides) {
    const double at = data.isLogY ? std::log10(guide.y) : guide.y;
    if (!y.contains(at)) {
      (at > y.high ? above : below) << guide.label;
      continue;
    }
    const double pixel = std::round(pixelY(at));
    painter.setPen(QPen(withAlpha(guide.colour, 0.75), 1, Qt::DashLine));
    painter.drawLine(QLineF(plot.left(), pixel, plot.right(), pixel));
    const double top = pixel - kLabelHeight + 1;
    paintLabel(top > labelBottom && top >= plot.top() + (data.markers.empty() ? 0 : kMarkerRow) ? top : pixel + 1,
               guide.label, guide.colour);
  }
  if (!above.empty()) paintLabel(plot.top(), "↑ " + above.join(" · "), colours().muted);
  if (!below.empty()) paintLabel(plot.bottom() - kLabelHeight, "↓ " + below.join(" · "), colours().muted);
}

void ChartFrame::paintInFront(QPainter& painter) const {
  painter.setFont(smallFont());
  painter.setRenderHint(QPainter::Antialiasing, false);
  paintGuides(painter);
  // Where marks of one kind crowd, one in every few pixels is drawn: a lone one is never lost.
  std::set<std::tuple<int, int, int>> taken;
  for (const ChartData::Marker& marker : data.markers) {
    if (!x.contains(marker.at.x())) continue;
    const QPointF centre(pixelX(marker.at.x()),
                         std::clamp(pixelY(scaled(marker.at.y())), plot.top() + 6, plot.bottom() - 6));
    const int room = marker.mark == Mark::Cast ? 3 : 9;
    if (taken.emplace(centre.x() / room, centre.y() / room, static_cast<int>(marker.mark)).second) {
      paintMark(painter, centre, marker.mark, marker.colour);
    }
  }
  double badgeEnd = 0;
  for (const ChartData::Hook& hook : data.hooks) {
    const double pixel = std::max(pixelX(hook.x), badgeEnd);
    if (!x.contains(hook.x) || pixel > pixelX(hook.x) + 2 * kBadgeSize) continue;
    paintHookBadge(painter, {pixel, plot.top() - kBadgeSize / 2.0 - 1}, hook.kind, hook.enabled, hook.edits);
    badgeEnd = pixel + kBadgeSize;
  }
}

void paintLegend(QPainter& painter, const QRectF& box, const ChartData& data) {
  using Style = ChartSeries::Style;
  constexpr double kKeyWidth = 16;
  constexpr double kGap = 10;
  painter.setFont(smallFont());
  painter.setRenderHint(QPainter::Antialiasing);
  const auto widthOf = [&](const ChartSeries& series) {
    return kKeyWidth + painter.fontMetrics().horizontalAdvance(series.name) + kGap;
  };
  std::vector<const ChartSeries*> shown;
  double left = box.right() + kGap;
  for (auto series = data.series.rbegin(); series != data.series.rend(); ++series) {
    if (series->name.isEmpty() || left - widthOf(*series) < box.left()) continue;
    left -= widthOf(*series);
    shown.push_back(&*series);
  }
  for (const ChartSeries* series : shown) {
    const QPointF centre(left + 6, box.center().y());
    painter.setPen(Qt::NoPen);
    painter.setBrush(series->colour);
    if (series->style == Style::Dots) {
      painter.drawEllipse(centre, 3, 3);
    } else if (series->style == Style::Line || series->style == Style::DashedLine) {
      painter.setPen(QPen(series->colour, 1.4, series->style == Style::Line ? Qt::SolidLine : Qt::DotLine));
      painter.drawLine(centre - QPointF(5, 0), centre + QPointF(5, 0));
    } else {
      painter.drawRect(QRectF(centre.x() - 5, centre.y() - 4, 10, 8));
    }
    painter.setPen(colours().muted);
    painter.drawText(QRectF(left + kKeyWidth, box.top(), 1, box.height()), kOneLine, series->name);
    left += widthOf(*series);
  }
}

}  // namespace hookscope::ui
