#include "core/engine/lifetimes.h"

#include <algorithm>

#include "core/graph/reads.h"

namespace hookscope::engine {

Lifetimes::Lifetimes(const Graph& graph) { plan(graph, graph.main); }

void Lifetimes::plan(const Graph& graph, const Region& region) {
  const LastReads lastReads(graph, region);
  const int count = static_cast<int>(region.steps.size());
  std::vector<std::vector<ValueId>> ending(count + 1);
  // A region lets go only of its own values: a loop reads those from outside again.
  const auto own = [&](ValueId value, int madeAt) {
    const int last = std::max(madeAt, lastReads.of(value));
    if (value != kNone) ending[last].push_back(value);
  };
  for (const ValueId input : region.inputs) own(input, 0);
  for (int i = 0; i < count; ++i) {
    const Step step = region.steps[i];
    if (step.kind == Step::Kind::Enter) {
      for (const ValueId binding : graph.calls[step.index].bindings) own(binding, i);
    } else if (step.kind == Step::Kind::Run) {
      for (const ValueId output : graph.nodes[step.index].outputs) own(output, i);
      for (const Region& inner : graph.nodes[step.index].regions) plan(graph, inner);
    }
  }
  if (&region == &graph.main) {
    for (const auto& [value, last] : lastReads.all()) {
      const ValueRole role = graph.values[value].role;
      if (role != ValueRole::Computed && role != ValueRole::Input) own(value, last);
    }
  }
  byRegion_[&region] = std::move(ending);
}

}  // namespace hookscope::engine
