#pragma once

#include <functional>
#include <optional>

#include "ui/widgets/chart_data.h"
#include "ui/widgets/plot.h"

namespace hookscope::ui {

struct ChartFrame;

/// A plot, and the only user of QtCharts. The wheel zooms x (with Ctrl, y), a drag pans, a double click shows all.
class Chart : public Plot {
  Q_OBJECT

 public:
  explicit Chart(QWidget* parent = nullptr);

  /// Keeps the zoom. A hidden chart draws nothing until it is shown.
  void setData(ChartData data);
  const ChartData& data() const { return data_; }
  /// What to say, as plain text, when the mouse rests at an x.
  void setDescriber(std::function<QString(double)> describe) { describe_ = std::move(describe); }
  void setSelected(std::optional<Span> x);
  void setPaused(std::optional<double> x);

  /// Makes a widget that shows the series' names, for the caller to place.
  QWidget* createLegend();
  Span visibleX() const { return zoomX_.value_or(data_.x); }
  void resetZoom();
  void resetZoomOfY();
  /// Where an x is, halfway up the plot.
  QPoint pixelOf(double x) const;

 signals:
  void clicked(double x);
  /// By the arrow keys: -1 or 1.
  void stepped(int direction);
  /// If nobody listens, the menu offers to save the plot.
  void menuRequested(double x, const QPoint& globalPosition);
  void dataChanged();

 protected:
  void paintPlot(QPainter& painter) override;
  void paintKey(QPainter& painter, const QRectF& line) override;
  Table table() const override;
  /// On screen, the view inside does all the drawing.
  void paintEvent(QPaintEvent* /*event*/) override {}
  bool event(QEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void contextMenuEvent(QContextMenuEvent* event) override;

 private:
  class View;

  ChartFrame frame() const;
  void redraw();
  void paintCursors(QPainter& painter) const;
  void zoomX(double factor, double around);
  void setZoom(Span x, Span y);
  void panX(double by);
  void step(int direction);

  ChartData data_;
  View* view_;
  QWidget* resetButton_;
  std::function<QString(double)> describe_;
  std::optional<Span> zoomX_;
  std::optional<Span> zoomY_;
  std::optional<Span> selected_;
  std::optional<double> read_;  ///< Where the arrow keys last read a value.
  std::optional<double> paused_;
  std::optional<double> hoveredPixel_;
  QPointF lastMouse_;
  bool isDragging_ = false;
};

}  // namespace hookscope::ui
