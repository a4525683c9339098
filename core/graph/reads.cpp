#include "core/graph/reads.h"

namespace hookscope {

LastReads::LastReads(const Graph& graph, const Region& region) {
  const int count = static_cast<int>(region.steps.size());
  for (int i = 0; i < count; ++i) forEachRead(graph, region.steps[i], [&](ValueId value) { byValue_[value] = i; });
  for (const ValueId output : region.outputs) byValue_[output] = count;
}

int LastReads::of(ValueId value) const {
  const auto found = byValue_.find(value);
  return found == byValue_.end() ? -1 : found->second;
}

}  // namespace hookscope
