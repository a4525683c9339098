#pragma once

#include <QImage>
#include <optional>

#include "ui/widgets/heat_image.h"
#include "ui/widgets/latest_job.h"
#include "ui/widgets/plot.h"

namespace hookscope::ui {

/// What a heat map's rows and columns stand for.
struct HeatAxes {
  QStringList rows;  ///< A label for each, or none.
  QStringList columns;
  bool hasSquareCells = false;
  QImage picture;  ///< Shows through the colours.
};

/// A heat map with its legend. Hovering, or the arrow keys, tell a cell's index and value.
class HeatMap : public Plot {
  Q_OBJECT

 public:
  explicit HeatMap(QWidget* parent = nullptr);
  void setSlice(TensorSlice slice, HeatAxes axes = {});
  /// As setSlice(), with the colour scale that a map of `beside` next to this slice would have.
  void setSliceBeside(TensorSlice slice, TensorSlice beside);
  const HeatAxes& axes() const { return axes_; }
  const HeatImage& heat() const { return heat_; }

 signals:
  void cellActivated(int row, int column);

 protected:
  bool event(QEvent* event) override;
  void paintPlot(QPainter& painter) override;
  Table table() const override;
  void paintEvent(QPaintEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;

 private:
  QRect mapRect() const;
  /// Row and column: of the most extreme cell, if the pixel holds several.
  std::optional<std::pair<int64_t, int64_t>> cellAt(const QPoint& point) const;
  QString describeCell(int64_t row, int64_t column) const;
  QRectF cursorBox() const;
  void display(TensorSlice slice, TensorSlice beside, HeatAxes axes);
  void renderAgain();
  void paintLabels(QPainter& painter) const;
  void paintLegend(QPainter& painter) const;

  TensorSlice slice_;
  TensorSlice beside_;
  HeatAxes axes_;
  QSize labelRoom_{0, 0};  ///< Left of the map, and above it.
  HeatImage heat_;
  std::optional<QPoint> cursor_;  ///< The pixel of the image that the arrow keys are at.
  LatestJob rendering_;
};

}  // namespace hookscope::ui
