#pragma once

#include <QPixmap>
#include <QWidget>
#include <memory>
#include <optional>
#include <set>

#include "ui/widgets/diagram_painter.h"
#include "ui/widgets/latest_job.h"

namespace hookscope::ui {

class EmptyNote;

/// The foldable picture of the graph, which pans and zooms.
class GraphView : public QWidget {
  Q_OBJECT

 public:
  explicit GraphView(ViewState& state, QWidget* parent = nullptr);

  const Diagram& diagram() const { return diagram_; }
  /// The item's box on the widget; empty if it has none.
  QRectF rectOf(ItemId item) const;
  /// The casts marked on the edges that enter the item's box.
  std::vector<const CastEvent*> castsInto(ItemId item) const;
  /// The boxes that the spotlit finding's path goes through.
  std::set<ItemId> boxesOnPath() const { return flow_ ? painterOf().boxesOnPath() : std::set<ItemId>(); }
  double scale() const { return scale_; }

  void fit();
  void zoomBy(double factor) { zoomAround(factor, QRectF(rect()).center()); }
  /// Folds and places everything as it was when the model opened.
  void showOverview();

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void contextMenuEvent(QContextMenuEvent* event) override;

 private:
  /// Who places the camera: it stays legible, or shows all, until the user moves it.
  enum class Camera : uint8_t { Legible, Whole, Manual };

  DiagramPainter painterOf() const;
  QPointF toScene(const QPointF& point) const { return (point - offset_) / scale_; }
  void showModel();
  void showFlow(std::shared_ptr<const Flow> flow);
  void revealSelection();
  void revealPath();
  std::set<ItemId> foldedAround(const std::vector<SiteId>& sites) const;
  void choose(ItemId item);
  void toggle(ItemId item);
  void step(const QPointF& direction);
  void layOutAgain();
  void showDiagram(Diagram diagram);
  /// Unlike update(), it does not trust the last picture.
  void redraw();
  void pan(const QPointF& by);
  /// Draws it anew, unless it is up to date and still covers the view.
  void updatePicture();
  void placeCamera();
  void bringIntoView(ItemId item);
  void zoomAround(double factor, const QPointF& point);
  QString describeAt(const QPointF& point) const;

  ViewState& state_;
  const Overview& overview_;
  Spotlight& spotlight_;
  EmptyNote* note_;
  std::shared_ptr<const Flow> flow_;
  Diagram diagram_;
  std::set<ItemId> opened_;
  std::set<ItemId> revealed_;  ///< Open only for as long as the selection, or a path, is inside.
  ItemId current_ = kNone;
  ItemId hovered_ = kNone;
  Camera camera_ = Camera::Legible;
  double scale_ = 1;
  QPointF offset_;
  QPixmap picture_;
  std::optional<QPointF> pictureOffset_;  ///< Of the scene in the picture; empty while that is out of date.
  QPointF lastMouse_;
  bool isDragging_ = false;
  bool isChoosing_ = false;
  LatestJob layout_;
};

}  // namespace hookscope::ui
