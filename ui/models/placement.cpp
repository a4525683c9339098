#include "ui/models/placement.h"

#include <gvc.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <string>

namespace hookscope::ui {
namespace {

constexpr double kGap = 22;

/// Without a decimal point, which Graphviz would read by the user's locale.
std::string inches(double pixels) { return std::to_string(std::lround(pixels / 72 * 1e4)) + "e-4"; }

void set(void* object, std::string name, std::string value) {
  std::string none;
  agsafeset(object, name.data(), value.data(), none.data());
}

QPolygonF straightThrough(const QPolygonF& corners) {
  QPolygonF curve{corners.first()};
  for (qsizetype i = 1; i < corners.size(); ++i) curve << corners[i - 1] << corners[i] << corners[i];
  return curve;
}

QPolygonF elbow(const QRectF& from, const QRectF& to) {
  if (to.top() < from.bottom() && to.left() > from.right()) {
    const double y = std::max(from.top(), to.top()) + std::min(from.height(), to.height()) / 2;
    return straightThrough(QPolygonF() << QPointF(from.right(), y) << QPointF(to.left() - kArrowHead, y));
  }
  const double y = to.top() - kGap / 2 - 2;
  const double left = from.center().x();
  const double right = to.center().x();
  return straightThrough(QPolygonF({{left, from.bottom()}, {left, y}, {right, y}, {right, to.top() - kArrowHead}}));
}

}  // namespace

Placement placeInRanks(const std::vector<QSizeF>& sizes, const std::vector<Arrow>& arrows) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  static GVC_t* const context = gvContext();

  std::string name = "level";
  const std::unique_ptr<Agraph_t, decltype(&agclose)> graph(agopen(name.data(), Agdirected, nullptr), agclose);
  set(graph.get(), "nodesep", inches(16));
  set(graph.get(), "ranksep", inches(kGap));
  if (sizes.size() > 300) {
    set(graph.get(), "nslimit", "2");
    set(graph.get(), "mclimit", "2e-1");
  }
  std::vector<Agnode_t*> nodes;
  for (const QSizeF& size : sizes) {
    name = std::to_string(nodes.size());
    Agnode_t* node = nodes.emplace_back(agnode(graph.get(), name.data(), 1));
    set(node, "shape", "box");
    set(node, "label", "");
    set(node, "fixedsize", "true");
    set(node, "width", inches(size.width()));
    set(node, "height", inches(size.height()));
  }
  std::vector<Agedge_t*> edges;
  for (const auto& [from, to] : arrows) {
    set(edges.emplace_back(agedge(graph.get(), nodes[from], nodes[to], nullptr, 1)), "arrowsize", "45e-2");
  }
  if (gvLayout(context, graph.get(), "dot") != 0) return placeInRows(sizes, arrows, 1);

  const boxf bounds = GD_bb(graph.get());
  const auto flipped = [&](pointf point) { return QPointF(point.x - bounds.LL.x, bounds.UR.y - point.y); };
  Placement placement{.size = {bounds.UR.x - bounds.LL.x, bounds.UR.y - bounds.LL.y}};
  for (size_t i = 0; i < nodes.size(); ++i) {
    QRectF& box = placement.boxes.emplace_back(QPointF(), sizes[i]);
    box.moveCenter(flipped(ND_coord(nodes[i])));
  }
  for (size_t i = 0; i < edges.size(); ++i) {
    QPolygonF& curve = placement.curves.emplace_back();
    if (const splines* spline = ED_spl(edges[i]); spline && spline->size > 0) {
      for (int k = 0; k < static_cast<int>(spline->list[0].size); ++k) curve << flipped(spline->list[0].list[k]);
    } else {
      curve = elbow(placement.boxes[arrows[i].first], placement.boxes[arrows[i].second]);
    }
  }
  gvFreeLayout(context, graph.get());
  return placement;
}

Placement placeInRows(const std::vector<QSizeF>& sizes, const std::vector<Arrow>& arrows, int perRow) {
  Placement placement{.size = {0, 0}};
  QPointF next;
  int inRow = 0;
  for (const QSizeF& size : sizes) {
    // An opened box has a row to itself.
    const bool isAlone = size.height() > 3 * kGap;
    if (inRow >= perRow || (isAlone && inRow > 0)) {
      next = {0, placement.size.height() + kGap};
      inRow = 0;
    }
    const QRectF& box = placement.boxes.emplace_back(next, size);
    placement.size = placement.size.expandedTo({box.right(), box.bottom()});
    next.setX(box.right() + kGap);
    inRow += isAlone ? perRow : 1;
  }
  for (QRectF& box : placement.boxes) {
    if (box.height() > 3 * kGap) box.moveLeft((placement.size.width() - box.width()) / 2);
  }
  for (const auto& [from, to] : arrows) placement.curves.push_back(elbow(placement.boxes[from], placement.boxes[to]));
  return placement;
}

}  // namespace hookscope::ui
