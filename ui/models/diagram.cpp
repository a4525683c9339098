#include "ui/models/diagram.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "ui/models/placement.h"

namespace hookscope::ui {
namespace {

using Kind = Diagram::Kind;

constexpr QSizeF kBoxSize(148, 38);
constexpr QSizeF kPortSize(92, 16);
constexpr QSizeF kOutputsSize(84, 22);
constexpr double kPadding = 10;
constexpr double kLeastOpenWidth = 200;
constexpr size_t kShortestWrappedChain = 5;
constexpr size_t kMostFirstBoxes = 48;

using LinksByEnds = std::map<std::pair<ItemId, ItemId>, std::vector<int>>;

/// The links at one open module: between its children, and from outside to them.
struct Wiring {
  LinksByEnds inner;
  LinksByEnds incoming;
};

QPainterPath pathOf(const QPolygonF& curve) {
  QPainterPath path(curve.first());
  for (qsizetype i = 1; i + 2 < curve.size(); i += 3) path.cubicTo(curve[i], curve[i + 1], curve[i + 2]);
  return path;
}

class Builder {
 public:
  Builder(const Flow& flow, const std::set<ItemId>& open) : flow_(flow), open_(open) {
    for (size_t link = 0; link < flow.links.size(); ++link) wire(static_cast<int>(link));
  }

  Diagram layOutInside(ItemId module) {
    const std::vector<ItemId>& children = flow_.children[module];
    Diagram diagram;
    std::map<ItemId, int> positionOf;
    std::map<int, Diagram> insides;
    for (const ItemId child : children) {
      const int position = positionOf[child] = static_cast<int>(diagram.boxes.size());
      Diagram::Box box{child, flow_.children[child].empty() ? Kind::Plain : Kind::Folded, {{}, kBoxSize}};
      if (child == flow_.outputs) box = {child, Kind::Outputs, {{}, kOutputsSize}};
      if (isOpen(child)) {
        const QSizeF inner = (insides[position] = layOutInside(child)).size;
        const double width = std::max(inner.width() + 2 * kPadding, kLeastOpenWidth);
        box = {child, Kind::Open, {0, 0, width, inner.height() + Diagram::kHeaderHeight + kPadding}};
      }
      diagram.boxes.push_back(box);
    }

    std::vector<Arrow> arrows;
    const auto addEdge = [&](int from, const LinksByEnds::value_type& wire) {
      const auto [source, target] = wire.first;
      arrows.emplace_back(from, positionOf.at(target));
      diagram.edges.push_back({source, target, {}, wire.second, !(isOpen(target) && hasPorts(target))});
    };
    for (const auto& wire : wirings_[module].inner) addEdge(positionOf.at(wire.first.first), wire);
    if (hasPorts(module)) {
      for (const auto& wire : wirings_[module].incoming) {
        const auto [port, isNew] = positionOf.emplace(wire.first.first, diagram.boxes.size());
        if (isNew) diagram.boxes.push_back({wire.first.first, Kind::Port, {{}, kPortSize}});
        addEdge(port->second, wire);
      }
    }
    place(diagram, arrows, (isChain(module) && !hasPorts(module)) || (isRepeats(module) && arrows.empty()));
    for (const auto& [position, inner] : insides) nest(diagram, inner, diagram.boxes[position].rect);
    return diagram;
  }

 private:
  bool isOpen(ItemId item) const {
    return item == kRootSite || (open_.contains(item) && !flow_.children[item].empty());
  }

  bool isRepeats(ItemId item) const { return (*flow_.outline)[item].group == Outline::Group::Repeats; }

  std::vector<ItemId> pathTo(ItemId item) const {
    std::vector<ItemId> path;
    for (; item != kNone; item = flow_.parentOf(item)) path.push_back(item);
    std::reverse(path.begin(), path.end());
    return path;
  }

  void wire(int link) {
    const std::vector<ItemId> from = pathTo(flow_.links[link].from);
    const std::vector<ItemId> to = pathTo(flow_.links[link].to);
    const auto [source, target] = std::mismatch(from.begin(), from.end(), to.begin(), to.end());
    if (source == from.end() || target == to.end()) return;
    wirings_[*(target - 1)].inner[{*source, *target}].push_back(link);
    for (auto module = target; module + 1 != to.end() && isOpen(*module); ++module) {
      wirings_[*module].incoming[{*source, *(module + 1)}].push_back(link);
    }
  }

  bool isChain(ItemId module) {
    const std::vector<ItemId>& children = flow_.children[module];
    const LinksByEnds& inner = wirings_[module].inner;
    if (children.size() < kShortestWrappedChain || inner.size() + 1 != children.size()) return false;
    for (size_t i = 1; i < children.size(); ++i) {
      if (!inner.contains({children[i - 1], children[i]})) return false;
    }
    return true;
  }

  /// Ports would say nothing where all goes to the first child, and would bury a stack whose every layer reads a mask.
  bool hasPorts(ItemId module) {
    const std::vector<ItemId>& children = flow_.children[module];
    const LinksByEnds& incoming = wirings_[module].incoming;
    const auto isModule = [this](ItemId child) { return flow_.outline->is(child, SiteKind::Module); };
    const bool isList = isModule(module) && !flow_.outline->runsItself(module);
    if (isList || isRepeats(module) || (isChain(module) && std::all_of(children.begin(), children.end(), isModule)))
      return false;
    return std::any_of(incoming.begin(), incoming.end(),
                       [&](const auto& wire) { return wire.first.second != children.front(); });
  }

  static void place(Diagram& diagram, const std::vector<Arrow>& arrows, bool inRows) {
    std::vector<QSizeF> sizes;
    sizes.reserve(diagram.boxes.size());
    for (const Diagram::Box& box : diagram.boxes) sizes.push_back(box.rect.size());
    const int count = static_cast<int>(sizes.size());
    const int perRow = std::max(count == 5 || count == 6 ? 3 : 4, static_cast<int>(std::sqrt(count * 0.6)));
    const Placement placement = inRows ? placeInRows(sizes, arrows, perRow) : placeInRanks(sizes, arrows);
    diagram.size = placement.size;
    for (size_t i = 0; i < sizes.size(); ++i) diagram.boxes[i].rect = placement.boxes[i];
    for (size_t i = 0; i < arrows.size(); ++i) diagram.edges[i].path = pathOf(placement.curves[i]);
  }

  static void nest(Diagram& outer, const Diagram& inner, QRectF box) {
    const QPointF shift(box.center().x() - inner.size.width() / 2, box.top() + Diagram::kHeaderHeight);
    for (const Diagram::Box& one : inner.boxes) {
      outer.boxes.push_back({one.item, one.kind, one.rect.translated(shift), one.depth + 1});
    }
    for (const Diagram::Edge& one : inner.edges) outer.edges.emplace_back(one).path.translate(shift);
  }

  const Flow& flow_;
  const std::set<ItemId>& open_;
  std::map<ItemId, Wiring> wirings_;
};

}  // namespace

const Diagram::Box* Diagram::find(ItemId item) const {
  const auto found = std::find_if(boxes.begin(), boxes.end(),
                                  [item](const Box& box) { return box.item == item && box.kind != Kind::Port; });
  return found == boxes.end() ? nullptr : &*found;
}

const Diagram::Box* Diagram::at(const QPointF& point) const {
  const auto found =
      std::find_if(boxes.rbegin(), boxes.rend(), [&](const Box& box) { return box.rect.contains(point); });
  return found == boxes.rend() ? nullptr : &*found;
}

Diagram layOut(const Flow& flow, const std::set<ItemId>& open) { return Builder(flow, open).layOutInside(kRootSite); }

std::set<ItemId> firstOpenItems(const Flow& flow) {
  const Outline& outline = *flow.outline;
  std::set<ItemId> open;
  size_t boxes = flow.children[kRootSite].size();
  const auto isModule = [&](ItemId item) { return outline.is(item, SiteKind::Module); };
  for (std::deque<ItemId> pending{kRootSite}; !pending.empty(); pending.pop_front()) {
    const std::vector<ItemId>& children = flow.children[pending.front()];
    // Opening the parts of a chain such as a ResNet's stages would only stretch it.
    const auto modules = std::count_if(children.begin(), children.end(), isModule);
    for (const ItemId child : children) {
      if (!isModule(child) || outline[child].isLeafModule) continue;
      const bool isContainer = outline[child].block == kNoSite && (modules <= 6 || !outline.runsItself(child));
      if ((!isContainer && modules > 1) || boxes + flow.children[child].size() > kMostFirstBoxes) continue;
      boxes += flow.children[child].size();
      open.insert(child);
      pending.push_back(child);
    }
  }
  return open;
}

}  // namespace hookscope::ui
