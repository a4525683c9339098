#pragma once

#include <unordered_map>

#include "core/graph/graph.h"

namespace hookscope {

/// Calls `visit(value)` for each value that a step reads, with all that its regions read. `graph` may be
/// const or not; if not, `visit` can rename what it is handed.
template <class AnyGraph, class Visit>
void forEachRead(AnyGraph& graph, const Step& step, const Visit& visit) {
  if (step.kind == Step::Kind::Leave) {
    graph.calls[step.index].result.forEachLeaf(visit);
  } else if (step.kind == Step::Kind::Enter) {
    graph.calls[step.index].args.forEachLeaf(visit);
    graph.calls[step.index].kwargs.forEachLeaf(visit);
  } else {
    auto& node = graph.nodes[step.index];
    node.args.forEachLeaf(visit);
    node.kwargs.forEachLeaf(visit);
    for (auto& region : node.regions) {
      for (const Step& inner : region.steps) forEachRead(graph, inner, visit);
      for (auto& output : region.outputs) visit(output);
    }
  }
}

/// By ValueId, the last of the region's steps that reads it: the number of steps for its outputs, -1 for none.
class LastReads {
 public:
  LastReads(const Graph& graph, const Region& region);
  int of(ValueId value) const;
  const auto& all() const { return byValue_; }

 private:
  std::unordered_map<ValueId, int> byValue_;
};

}  // namespace hookscope
