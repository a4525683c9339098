#pragma once

#include <string>
#include <string_view>

#include "core/graph/graph.h"

/// From the name that a node has for its op to one of Hookscope's.
namespace hookscope::pt2 {

/// `torch.ops.aten.add_.Tensor`, taken apart.
struct Target {
  std::string type;
  std::string space;
  std::string name;
  std::string overload;

  explicit Target(std::string_view text);
  /// Checks on sizes and metadata, which give nothing and would be wrong under another precision.
  bool isAssertion() const;
};

/// Leaves the node without an op if there is none.
void findOp(const Target& target, Node& node);
/// Decomposing turns `detach` into `alias` and drops no_grad blocks, but each node still names the call it is from.
void restoreGradientStops(std::string_view torchFunction, Node& node);

}  // namespace hookscope::pt2
