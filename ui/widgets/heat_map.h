#pragma once

#include <QImage>
#include <QWidget>
#include <optional>
#include <vector>

#include "ui/models/tensor_slice.h"
#include "ui/theme/marks.h"
#include "ui/widgets/chart_data.h"
#include "ui/widgets/latest_job.h"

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

/// Reads every cell, so the UI thread does not call it.
HeatImage renderHeat(const TensorSlice& slice, QSize most, bool isDark);

/// A heat map with its legend. Hovering tells a cell's index and value.
class HeatMap : public QWidget {
  Q_OBJECT

 public:
  explicit HeatMap(QWidget* parent = nullptr);
  void setSlice(TensorSlice slice);
  const HeatImage& heat() const { return heat_; }

 signals:
  void cellActivated(int row, int column);

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;

 private:
  QRect mapRect() const;
  /// Row and column: of the most extreme cell, if the pixel holds several.
  std::optional<std::pair<int64_t, int64_t>> cellAt(const QPoint& point) const;
  void renderAgain();
  void paintLegend(QPainter& painter) const;

  TensorSlice slice_;
  HeatImage heat_;
  LatestJob rendering_;
};

}  // namespace hookscope::ui
