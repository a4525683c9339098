#pragma once

#include "ui/widgets/heat_map.h"

class QSpinBox;

namespace hookscope::ui {

/// A stack of maps as a grid of small ones, a page at a time. Each has a colour scale of its own.
class MapGrid : public Plot {
  Q_OBJECT

 public:
  static constexpr int kPage = 64;

  explicit MapGrid(QString noun);
  /// `maps` is [count, rows, columns].
  void setMaps(Tensor maps, HeatAxes axes);
  /// Turns to its page.
  void setCurrent(int map);
  /// Where a map of the present page is drawn.
  QRect boxOf(int map) const;

 signals:
  void chosen(int map);

 protected:
  void paintPlot(QPainter& painter) override;
  Table table() const override;
  void resizeEvent(QResizeEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;

 private:
  struct Layout {
    int columns = 1;
    QSize tile{0, 0};
  };

  int count() const { return maps_.defined() ? static_cast<int>(maps_.size(0)) : 0; }
  int first() const { return current_ / kPage * kPage; }
  Layout arrange() const;
  std::optional<int> mapAt(const QPoint& point) const;
  void step(int by);
  void renderAgain();

  QString noun_;
  Tensor maps_;
  HeatAxes axes_;
  int current_ = 0;
  std::vector<HeatImage> tiles_;
  LatestJob rendering_;
};

/// One map of a stack at full size, beside the grid of all.
class MapBrowser : public QWidget {
 public:
  /// `noun` is what one map is: `head`, `channel`. `number` chooses the map, and the caller places it.
  MapBrowser(const QString& noun, QSpinBox& number, int gridShare);
  void setMaps(const Tensor& maps, const HeatAxes& axes, const QString& title);

 private:
  void showCurrent();

  QString noun_;
  QString title_;
  Tensor maps_;
  HeatAxes axes_;
  QSpinBox& number_;
  HeatMap* large_;
  MapGrid* grid_;
};

}  // namespace hookscope::ui
