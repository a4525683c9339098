#pragma once

#include "ui/models/diagram.h"
#include "ui/models/overview.h"
#include "ui/state/spotlight.h"

class QPainter;

namespace hookscope::ui {

/// Draws a diagram, in its own coordinates, with what the newest run says about it.
struct DiagramPainter {
  const Diagram& diagram;
  const Flow& flow;
  const Overview& overview;
  const Trace& trace;
  const Spotlight& spotlight;
  ItemId selected = kNone;
  ItemId hovered = kNone;

  void paint(QPainter& painter, const QRectF& visible) const;
  /// The forward casts of what the edge carries.
  std::vector<const CastEvent*> castsOn(const Diagram::Edge& edge) const;
  static QPointF castMarkOf(const Diagram::Edge& edge);
  /// The item if it has a box, else the innermost box that holds it.
  ItemId boxOf(ItemId item) const;
  /// The boxes that the spotlit finding's path goes through.
  std::set<ItemId> boxesOnPath() const;
  bool isOnPath(const Diagram::Edge& edge) const;

 private:
  QColor pathColour() const;
  void paintPathEnds(QPainter& painter) const;
  void paintTag(QPainter& painter, SiteId site, const QString& text) const;
  void paintEdge(QPainter& painter, const Diagram::Edge& edge) const;
  void paintCasts(QPainter& painter, const Diagram::Edge& edge) const;
  void paintFrame(QPainter& painter, const Diagram::Box& box) const;
  void paintText(QPainter& painter, const Diagram::Box& box) const;
  void paintHooks(QPainter& painter, const Diagram::Box& box) const;
  void paintEnd(QPainter& painter, const Diagram::Box& box) const;
};

}  // namespace hookscope::ui
