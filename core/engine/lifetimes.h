#pragma once

#include <unordered_map>
#include <vector>

#include "core/graph/graph.h"

namespace hookscope::engine {

/// When each value can be let go.
class Lifetimes {
 public:
  explicit Lifetimes(const Graph& graph);

  /// By step of the region, the values that nothing reads after it. One more list holds its own outputs.
  const std::vector<std::vector<ValueId>>& endingIn(const Region& region) const { return byRegion_.at(&region); }

 private:
  void plan(const Graph& graph, const Region& region);

  std::unordered_map<const Region*, std::vector<std::vector<ValueId>>> byRegion_;
};

}  // namespace hookscope::engine
