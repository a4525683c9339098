#include "ui/models/flow.h"

#include <algorithm>
#include <set>

namespace hookscope::ui {
namespace {

std::vector<ValueId> valuesReadBy(const Node& node) {
  std::vector<ValueId> values = node.args.leaves();
  node.kwargs.forEachLeaf([&](ValueId value) { values.push_back(value); });
  for (const Region& region : node.regions) values.insert(values.end(), region.outputs.begin(), region.outputs.end());
  return values;
}

/// Links `to` with whatever made `read`, looking through bindings and through nodes that have no site.
void link(const Graph& graph, ValueId read, ItemId to, std::vector<Flow::Link>& links) {
  if (read == kNone) return;
  std::set<ValueId> seen;
  for (std::vector<ValueId> pending{read}; !pending.empty();) {
    const ValueId next = pending.back();
    pending.pop_back();
    if (next == kNone || !seen.insert(graph.origin(next)).second) continue;
    const Value& value = graph.values[graph.origin(next)];
    if (value.isNumber) continue;
    const Node* producer = value.producer == kNone ? nullptr : &graph.nodes[value.producer];
    if (producer && producer->site == kNoSite) {
      for (const ValueId earlier : valuesReadBy(*producer)) pending.push_back(earlier);
      continue;
    }
    const SiteId from = producer ? producer->site : (value.role == ValueRole::Input ? value.site : kNoSite);
    if (from == kNoSite) continue;
    links.push_back({from, to, value.site == kNoSite ? from : value.site, {graph.values[read].name, value.name}});
  }
}

}  // namespace

Flow::Flow(const Graph& graph, std::shared_ptr<const Outline> items)
    : outline(std::move(items)),
      outputs(outline->size()),
      outputCount(static_cast<int>(graph.main.outputs.size())),
      children(outputs + 1),
      isDrawn(outputs + 1) {
  const auto draw = [this](ItemId item) {
    for (; item != kNone && !isDrawn[item]; item = parentOf(item)) isDrawn[item] = true;
  };
  draw(outputs);
  for (const ValueId input : graph.main.inputs) {
    if (!graph.values[input].isNumber) draw(graph.values[input].site);
  }
  for (const Node& node : graph.nodes) {
    if (node.site == kNoSite || (*outline)[node.site].isBookkeeping) continue;
    draw(node.site);
    for (const ValueId value : valuesReadBy(node)) link(graph, value, node.site, links);
  }
  for (const ValueId value : graph.main.outputs) link(graph, value, outputs, links);
  std::erase_if(links, [this](const Link& one) { return !isDrawn[one.from]; });

  for (ItemId item = 0; item < outputs; ++item) {
    for (const ItemId child : (*outline)[item].children) {
      if (isDrawn[child]) children[item].push_back(child);
    }
  }
  children[kRootSite].push_back(outputs);
}

ItemId Flow::nearestDrawn(ItemId item) const {
  while (item != kNone && !isDrawn[item]) item = parentOf(item);
  return item;
}

}  // namespace hookscope::ui
