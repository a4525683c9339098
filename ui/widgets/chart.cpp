#include "ui/widgets/chart.h"

#include <QAreaSeries>
#include <QChartView>
#include <QGraphicsLayout>
#include <QLineSeries>
#include <QMetaMethod>
#include <QMouseEvent>
#include <QScatterSeries>
#include <QToolButton>
#include <QToolTip>
#include <QValueAxis>
#include <algorithm>
#include <cmath>

#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/chart_frame.h"
#include "ui/widgets/chart_table.h"
#include "ui/widgets/controls.h"

namespace hookscope::ui {
namespace {

using Style = ChartSeries::Style;

/// Nothing if it covers the whole.
std::optional<Span> within(Span span, Span whole) {
  if (span.length() >= whole.length() * 0.9999) return {};
  const double low = std::clamp(span.low, whole.low, whole.high - span.length());
  return Span{low, low + span.length()};
}

Span zoomed(Span span, double factor, double around) {
  return {around + (span.low - around) * factor, around + (span.high - around) * factor};
}

/// In shares of the plot's width and height: QtCharts takes a range below 1e-12 for none at all.
QList<QPointF> placed(const QList<QPointF>& points, const ChartFrame& frame) {
  QList<QPointF> result;
  for (const QPointF& point : points) {
    if (std::isnan(point.y())) continue;
    result << QPointF((point.x() - frame.x.low) / frame.x.length(),
                      (frame.scaled(point.y()) - frame.y.low) / frame.y.length());
  }
  return result;
}

/// A bar of one value among millions still shows.
QList<QPointF> barOutline(const QList<QPointF>& corners, const ChartFrame& frame) {
  const double least = 2 * frame.y.length() / frame.plot.height();
  QList<QPointF> outline;
  for (qsizetype i = 0; i + 1 < corners.size(); ++i) {
    const double height = corners[i].y() > 0 ? std::max(corners[i].y(), least) : 0;
    outline << QPointF(corners[i].x(), height) << QPointF(corners[i + 1].x(), height);
  }
  return outline;
}

/// A band's edge, with the highest or the lowest point of every few pixels. Qt fills a jagged shape very slowly.
QList<QPointF> envelope(const QList<QPointF>& points, const ChartFrame& frame, bool isUpper) {
  constexpr double kPixels = 3;
  const auto columnOf = [&](const QPointF& point) { return std::floor(frame.pixelX(point.x()) / kPixels); };
  QList<QPointF> edge;
  for (const QPointF& point : thinned(points, frame.x)) {
    if (edge.empty() || columnOf(edge.back()) != columnOf(point)) {
      edge << point;
    } else if ((point.y() > edge.back().y()) == isUpper) {
      edge.back() = point;
    }
  }
  return edge;
}

/// A series gets its points only once it is in the chart, which would else place them anew for each axis.
void addSeries(QChart& chart, const ChartSeries& series, const ChartFrame& frame) {
  const auto attach = [&](QAbstractSeries* made) {
    chart.addSeries(made);
    for (QAbstractAxis* axis : chart.axes()) made->attachAxis(axis);
  };
  // More than a point for each pixel would only cover one another.
  const int most = std::clamp(static_cast<int>(frame.plot.width()), 256, kMostChartPoints);
  if (series.style == Style::Dots) {
    auto* dots = new QScatterSeries;
    dots->setMarkerSize(std::clamp(frame.plot.width() / frame.x.length(), 3.5, 7.0));
    dots->setPen(QPen(Qt::transparent));
    dots->setBrush(series.colour);
    attach(dots);
    return dots->replace(placed(thinned(series.points, frame.x, most), frame));
  }
  auto* line = new QLineSeries;
  if (series.style == Style::Line || series.style == Style::DashedLine) {
    const QList<QPointF> shown = thinned(series.points, frame.x, most);
    // Qt strokes a jagged line many times faster with a pen of one pixel.
    line->setPen(
        QPen(series.colour, shown.size() > 200 ? 1 : 1.1, series.style == Style::Line ? Qt::SolidLine : Qt::DotLine));
    attach(line);
    return line->replace(placed(shown, frame));
  }
  auto* area = new QAreaSeries(line);
  line->setParent(area);
  if (series.style == Style::Band) {
    auto* floor = new QLineSeries(area);
    floor->replace(placed(envelope(series.floor, frame, false), frame));
    area->setLowerSeries(floor);
    line->replace(placed(envelope(series.points, frame, true), frame));
  } else {
    line->replace(placed(barOutline(thinned(series.points, frame.x), frame), frame));
  }
  area->setPen(QPen(Qt::transparent));
  area->setBrush(series.colour);
  attach(area);
}

class Legend : public QWidget {
 public:
  explicit Legend(const Chart& chart) : chart_(chart) {
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
    connect(&chart, &Chart::dataChanged, this, qOverload<>(&QWidget::update));
  }

 protected:
  void paintEvent(QPaintEvent* /*event*/) override {
    QPainter painter(this);
    paintLegend(painter, rect(), chart_.data());
  }

 private:
  const Chart& chart_;
};

}  // namespace

class Chart::View : public QChartView {
 public:
  explicit View(Chart& owner) : QChartView(&owner), owner_(owner) {
    setAttribute(Qt::WA_TransparentForMouseEvents);
    setFocusPolicy(Qt::NoFocus);
    setFrameShape(QFrame::NoFrame);
    setViewportUpdateMode(QGraphicsView::FullViewportUpdate);
    setAlignment(Qt::AlignLeft | Qt::AlignTop);
    chart()->legend()->hide();
    chart()->setBackgroundVisible(false);
    chart()->setMargins({});
    chart()->layout()->setContentsMargins(0, 0, 0, 0);
    for (const Qt::Alignment side : {Qt::AlignBottom, Qt::AlignLeft}) {
      auto* axis = new QValueAxis;
      axis->setVisible(false);
      axis->setRange(0, 1);
      chart()->addAxis(axis, side);
    }
  }

  void showSeries(const ChartFrame& frame) {
    chart()->removeAllSeries();
    chart()->setPlotArea(frame.plot);
    for (const ChartSeries& series : frame.data.series) {
      if (!series.points.empty()) addSeries(*chart(), series, frame);
    }
    for (QAbstractAxis* axis : chart()->axes()) axis->setRange(0, 1);
    behind_ = inFront_ = {};
    viewport()->update();
  }

 protected:
  // The cursors move often, so the rest is drawn once, in the layers behind and in front of them.
  void paintEvent(QPaintEvent* /*event*/) override {
    if (behind_.isNull() || behind_.devicePixelRatio() != devicePixelRatioF()) drawLayers();
    QPainter painter(viewport());
    painter.drawPixmap(0, 0, behind_);
    owner_.paintCursors(painter);
    painter.drawPixmap(0, 0, inFront_);
  }

 private:
  QPixmap newLayer(const QColor& colour) const {
    QPixmap layer(size() * devicePixelRatioF());
    layer.setDevicePixelRatio(devicePixelRatioF());
    layer.fill(colour);
    return layer;
  }

  void drawLayers() {
    behind_ = newLayer(colours().base);
    inFront_ = newLayer(Qt::transparent);
    QPainter behind(&behind_);
    owner_.frame().paintBehind(behind);
    QPainter inFront(&inFront_);
    inFront.setRenderHint(QPainter::Antialiasing);
    scene()->render(&inFront, rect(), rect());
    owner_.frame().paintInFront(inFront);
  }

  Chart& owner_;
  QPixmap behind_;
  QPixmap inFront_;
};

Chart::Chart(QWidget* parent) : Plot(parent), view_(new View(*this)) {
  view_->lower();
  QToolButton* button = barButton("Show all", "Undo the zoom (double click, or 0)", "resetZoom");
  button->setParent(this);
  button->hide();
  connect(button, &QToolButton::clicked, this, &Chart::resetZoom);
  resetButton_ = button;
  setMinimumSize(160, 80);
}

void Chart::setData(ChartData data) {
  data_ = std::move(data);
  setHasData(!data_.series.empty() || !data_.markers.empty());
  redraw();
  emit dataChanged();
}

void Chart::setSelected(std::optional<Span> x) {
  selected_ = x;
  view_->viewport()->update();
}

void Chart::setPaused(std::optional<double> x) {
  paused_ = x;
  view_->viewport()->update();
}

QWidget* Chart::createLegend() { return new Legend(*this); }

ChartFrame Chart::frame() const {
  const QFontMetrics metrics(smallFont());
  int left = metrics.horizontalAdvance(data_.isLogY || data_.isWholeY ? "88888" : "-0.8888") + 10;
  for (const QString& lane : data_.lanes) left = std::max(left, metrics.horizontalAdvance(lane) + 13);
  return {data_, QRectF(left, 16, std::max(1, width() - left - kButtonSize - 4), std::max(1, height() - 16 - 21)),
          visibleX(), zoomY_.value_or(scaledRange(data_))};
}

QPoint Chart::pixelOf(double x) const { return QPointF(frame().pixelX(x), frame().plot.center().y()).toPoint(); }

void Chart::redraw() {
  if (!isVisible()) return;
  view_->setGeometry(rect());
  view_->showSeries(frame());
  resetButton_->adjustSize();
  resetButton_->move(frame().plot.topLeft().toPoint() + QPoint(2, 2));
  resetButton_->setVisible(zoomX_ || zoomY_);
}

void Chart::paintPlot(QPainter& painter) {
  const ChartFrame axes = frame();
  view_->setGeometry(rect());
  view_->showSeries(axes);
  axes.paintBehind(painter);
  painter.setRenderHint(QPainter::Antialiasing);
  view_->scene()->render(&painter, rect(), rect());
  if (zoomX_ || zoomY_) {
    // Qt's SVG writer does not clip, so what the zoom pushed out of the plot is covered.
    const QRegion margins = QRegion(rect()).subtracted(axes.plot.toRect());
    for (const QRect& margin : margins) painter.fillRect(margin, colours().base);
    painter.setClipRegion(margins);
    axes.paintBehind(painter);
    painter.setClipping(false);
  }
  axes.paintInFront(painter);
}

void Chart::paintKey(QPainter& painter, const QRectF& line) { paintLegend(painter, line, data_); }

Plot::Table Chart::table() const {
  std::map<double, QString> names;
  const auto addName = [&](double x) {
    if (!names.contains(x)) names[x] = describe_(x).section('\n', 0, 0);
  };
  if (describe_ && data_.axis == ChartData::Axis::Positions) {
    for (const ChartSeries& series : data_.series) {
      for (const QPointF& point : series.points) addName(point.x());
    }
    for (const ChartData::Marker& marker : data_.markers) addName(marker.at.x());
  }
  return [data = data_, names](CsvWriter& csv) { writeChart(csv, data, names); };
}

void Chart::paintCursors(QPainter& painter) const {
  const ChartFrame axes = frame();
  const auto paintColumn = [&](double left, double right, const QColor& colour) {
    const double missing = std::max(0.0, 1 - (right - left)) / 2;
    const QRectF box(QPointF(left - missing, axes.plot.top()), QPointF(right + missing, axes.plot.bottom()));
    painter.fillRect(box.intersected(axes.plot), colour);
  };
  if (selected_) {
    const double left = axes.pixelX(selected_->low);
    const double right = axes.pixelX(selected_->high);
    paintColumn(left, right, withAlpha(colours().accent, right - left < 6 ? 0.45 : 0.1));
  }
  if (hoveredPixel_) paintColumn(*hoveredPixel_, *hoveredPixel_, colours().line);
  if (paused_ && axes.x.contains(*paused_)) {
    const double pixel = axes.pixelX(*paused_);
    paintColumn(pixel - 1, pixel + 1, colours().paused);
    paintMark(painter, {pixel + 3, axes.plot.top() + 4}, Mark::Paused);
  }
}

void Chart::setZoom(Span x, Span y) {
  zoomX_ = within(x, data_.x);
  zoomY_ = within(y, scaledRange(data_));
  redraw();
}

void Chart::resetZoom() { setZoom(data_.x, scaledRange(data_)); }

void Chart::resetZoomOfY() { setZoom(visibleX(), scaledRange(data_)); }

void Chart::zoomX(double factor, double around) {
  const double least = data_.axis == ChartData::Axis::Numbers ? data_.x.length() / 32 : 3;
  setZoom(zoomed(visibleX(), std::max(factor, least / visibleX().length()), around), frame().y);
}

void Chart::panX(double by) { setZoom({visibleX().low + by, visibleX().high + by}, frame().y); }

void Chart::step(int direction) {
  constexpr double kStepsAcrossNumbers = 64;
  emit stepped(direction);
  // Where nothing is selected, the keys move a cursor of their own.
  const double stride = data_.axis == ChartData::Axis::Numbers ? data_.x.length() / kStepsAcrossNumbers : 1;
  const double own = read_ ? *read_ + direction * stride : visibleX().low + stride / 2;
  const double x = selected_ ? (selected_->low + selected_->high) / 2
                             : std::max(std::min(own, data_.x.high - stride / 2), data_.x.low + stride / 2);
  read_ = x;
  if (!visibleX().contains(x)) panX(x - (visibleX().low + visibleX().high) / 2);
  hoveredPixel_ = frame().pixelX(x);
  QToolTip::showText(mapToGlobal(pixelOf(x)), plainTooltip(describe_ ? describe_(x) : QString()), this);
  view_->viewport()->update();
}

bool Chart::event(QEvent* event) {
  if (event->type() == QEvent::Resize || event->type() == QEvent::Show || event->type() == QEvent::PaletteChange)
    redraw();
  if (event->type() == QEvent::MouseButtonDblClick) resetZoom();
  if (event->type() == QEvent::Leave || event->type() == QEvent::FocusOut) {
    hoveredPixel_.reset();
    view_->viewport()->update();
  }
  return Plot::event(event);
}

void Chart::wheelEvent(QWheelEvent* event) {
  const double factor = std::pow(0.8, event->angleDelta().y() / 120.0);
  const ChartFrame axes = frame();
  if (event->modifiers().testFlag(Qt::ControlModifier)) {
    setZoom(axes.x, zoomed(axes.y, std::max(factor, scaledRange(data_).length() / 200 / axes.y.length()),
                           axes.scaledY(event->position().y())));
  } else {
    zoomX(factor, axes.valueX(event->position().x()));
  }
}

void Chart::mousePressEvent(QMouseEvent* event) {
  lastMouse_ = event->position();
  isDragging_ = false;
}

void Chart::mouseMoveEvent(QMouseEvent* event) {
  const ChartFrame axes = frame();
  const QPointF mouse = event->position();
  if (event->buttons().testFlag(Qt::LeftButton)) {
    isDragging_ = isDragging_ || (mouse - lastMouse_).manhattanLength() > 4;
    if (!isDragging_) return;
    const double dx = axes.valueX(lastMouse_.x()) - axes.valueX(mouse.x());
    const double dy = axes.scaledY(lastMouse_.y()) - axes.scaledY(mouse.y());
    lastMouse_ = mouse;
    setZoom({axes.x.low + dx, axes.x.high + dx}, {axes.y.low + dy, axes.y.high + dy});
    return;
  }
  const double x = axes.valueX(mouse.x());
  const QString text = describe_ && axes.x.contains(x) ? describe_(x) : QString();
  hoveredPixel_.reset();
  if (!text.isEmpty()) hoveredPixel_ = data_.axis <= ChartData::Axis::Counts ? axes.pixelX(std::round(x)) : mouse.x();
  QToolTip::showText(event->globalPosition().toPoint(), plainTooltip(text), this);
  view_->viewport()->update();
}

void Chart::mouseReleaseEvent(QMouseEvent* event) {
  const double x = frame().valueX(event->position().x());
  if (event->button() == Qt::LeftButton && !isDragging_ && visibleX().contains(x)) emit clicked(x);
}

void Chart::keyPressEvent(QKeyEvent* event) {
  const Span focus = selected_.value_or(visibleX());
  const int key = event->key();
  if (key == Qt::Key_Left || key == Qt::Key_Right) {
    const int direction = key == Qt::Key_Left ? -1 : 1;
    event->modifiers().testFlag(Qt::ShiftModifier) ? panX(direction * visibleX().length() / 4) : step(direction);
  } else if (key == Qt::Key_Plus || key == Qt::Key_Equal || key == Qt::Key_Minus) {
    zoomX(key == Qt::Key_Minus ? 1.5 : 1 / 1.5, (focus.low + focus.high) / 2);
  } else if (key == Qt::Key_0) {
    resetZoom();
  } else {
    QWidget::keyPressEvent(event);
  }
}

void Chart::contextMenuEvent(QContextMenuEvent* event) {
  const bool hasOwnMenu = isSignalConnected(QMetaMethod::fromSignal(&Chart::menuRequested));
  if (hasOwnMenu && event->reason() == QContextMenuEvent::Mouse) {
    emit menuRequested(frame().valueX(event->pos().x()), event->globalPos());
  } else if (hasOwnMenu && selected_) {
    const double x = (selected_->low + selected_->high) / 2;
    emit menuRequested(x, mapToGlobal(pixelOf(x)));
  } else {
    Plot::contextMenuEvent(event);
  }
}

}  // namespace hookscope::ui
