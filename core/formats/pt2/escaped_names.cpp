#include <algorithm>
#include <unordered_map>

#include "core/formats/pt2/aliasing.h"
#include "core/graph/reads.h"

namespace hookscope::pt2 {

void restoreEscapedNames(Graph& graph, const AliasFacts& facts) {
  struct Renaming {
    ValueId result;
    ValueId source;
    int sourceStep;
  };
  struct OpenCall {
    int enter;
    std::vector<Renaming> renamings;
  };
  std::vector<OpenCall> open;
  std::unordered_map<ValueId, ValueId> restored;
  std::unordered_map<ValueId, Renaming> madeBy;
  std::vector<int> computedAt(graph.values.size(), -1);
  std::vector<int> lastReadAt(graph.values.size(), -1);

  for (int i = 0; i < graph.main.steps.size(); ++i) {
    const Step step = graph.main.steps[i];
    forEachRead(graph, step, [&](ValueId& value) {
      while (restored.contains(value)) value = restored[value];
      lastReadAt[value] = i;
    });
    if (step.kind == Step::Kind::Enter) {
      open.push_back({i, {}});
    } else if (step.kind == Step::Kind::Run) {
      const Node& node = graph.nodes[step.index];
      for (const ValueId output : node.outputs) {
        if (output != kNone) computedAt[output] = i;
      }
      if (!facts.returnInput.contains(step.index)) continue;
      const ValueId source = node.args.items[0].leaf;
      const auto earlier = madeBy.find(source);
      const int sourceStep = earlier == madeBy.end() ? computedAt[source] : earlier->second.sourceStep;
      open.back().renamings.push_back(madeBy[node.outputs[0]] = {node.outputs[0], source, sourceStep});
    } else if (open.size() > 1) {
      const OpenCall closed = std::move(open.back());
      open.pop_back();
      const ModuleCall& call = graph.calls[step.index];
      const std::vector<ValueId> results = call.result.leaves();
      for (const Renaming& renaming : closed.renamings) {
        // Without a signature, what the module made and did not use is what it returned.
        const bool isResult =
            call.hasSignature ? std::ranges::count(results, renaming.result) > 0 : lastReadAt[renaming.result] < 0;
        if (isResult) {
          open.back().renamings.push_back(renaming);
        } else if (renaming.sourceStep < closed.enter) {
          restored[renaming.result] = renaming.source;
        }
      }
    }
  }
}

}  // namespace hookscope::pt2
