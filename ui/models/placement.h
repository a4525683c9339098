#pragma once

#include <QPolygonF>
#include <QRectF>
#include <utility>
#include <vector>

namespace hookscope::ui {

using Arrow = std::pair<int, int>;

/// Where boxes stand and how arrows run between them, from the origin.
struct Placement {
  QSizeF size;
  std::vector<QRectF> boxes;
  /// A start, then three points for each cubic piece. The arrow's head goes on from the last.
  std::vector<QPolygonF> curves;
};

constexpr double kArrowHead = 5;

/// Top to bottom, by Graphviz. Any thread may call it; they take turns.
Placement placeInRanks(const std::vector<QSizeF>& sizes, const std::vector<Arrow>& arrows);
/// In order, as words fill lines. It suits a long chain, which would otherwise be one tall, thin column.
Placement placeInRows(const std::vector<QSizeF>& sizes, const std::vector<Arrow>& arrows, int perRow);

}  // namespace hookscope::ui
