#pragma once

#include <QPainterPath>
#include <QRectF>
#include <set>
#include <vector>

#include "ui/models/flow.h"

namespace hookscope::ui {

/// A picture of the graph with some modules open. Each open module is laid out by itself: an edge ends at its
/// border, and a port inside says where the value goes on.
struct Diagram {
  enum class Kind : uint8_t { Plain, Folded, Open, Port, Outputs };

  struct Box {
    ItemId item = kNone;  ///< For a port, the item outside that it stands for.
    Kind kind = Kind::Plain;
    QRectF rect;
    int depth = 0;  ///< How many open boxes hold it.
  };
  struct Edge {
    ItemId from = kNone;
    ItemId to = kNone;
    QPainterPath path;
    std::vector<int> links;  ///< Of the flow.
    bool showsCasts = true;  ///< False where a port carries it on.
  };

  static constexpr double kHeaderHeight = 24;

  QSizeF size{0, 0};
  std::vector<Box> boxes;  ///< Outer ones first.
  std::vector<Edge> edges;

  /// Null if the item has no box of its own.
  const Box* find(ItemId item) const;
  /// The innermost there, or null.
  const Box* at(const QPointF& point) const;
};

/// Slow for a large module, so the UI thread does not call it.
Diagram layOut(const Flow& flow, const std::set<ItemId>& open);
/// Opens containers down to the blocks, as far as that stays easy to take in.
std::set<ItemId> firstOpenItems(const Flow& flow);

}  // namespace hookscope::ui
