#pragma once

#include <QImage>
#include <optional>
#include <vector>

#include "ui/models/tensor_slice.h"
#include "ui/theme/marks.h"
#include "ui/widgets/chart_data.h"
#include "ui/widgets/latest_job.h"
#include "ui/widgets/plot.h"

namespace hookscope::ui {

/// A slice in colours. Where cells outnumber pixels, a pixel shows the most extreme of its cells.
struct HeatImage {
  struct Odd {
    QPoint pixel;
    Mark mark = Mark::Nan;
  };

  QImage image;
  Span range{0, 0};  ///< Of the colours.
  bool isSigned = false;
  std::vector<Odd> odd;  ///< The pixels that hold a NaN or an infinity.
};

/// Reads every cell, so the UI thread does not call it. The colours also span the values of `beside`.
HeatImage renderHeat(const TensorSlice& slice, QSize most, bool isDark, const TensorSlice& beside = {});

/// Draws it with sharp cells, on screen and in files.
void paintCells(QPainter& painter, const QRect& box, const QImage& cells);

/// What a heat map's rows and columns stand for.
struct HeatAxes {
  QStringList rows;  ///< A label for each, or none.
  QStringList columns;
  bool hasSquareCells = false;
  QImage picture;  ///< Shows through the colours.
};

/// A heat map with its legend. Hovering tells a cell's index and value.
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
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;

 private:
  QRect mapRect() const;
  /// Row and column: of the most extreme cell, if the pixel holds several.
  std::optional<std::pair<int64_t, int64_t>> cellAt(const QPoint& point) const;
  void display(TensorSlice slice, TensorSlice beside, HeatAxes axes);
  void renderAgain();
  void paintLabels(QPainter& painter) const;
  void paintLegend(QPainter& painter) const;

  TensorSlice slice_;
  TensorSlice beside_;
  HeatAxes axes_;
  QSize labelRoom_{0, 0};  ///< Left of the map, and above it.
  HeatImage heat_;
  LatestJob rendering_;
};

}  // namespace hookscope::ui
