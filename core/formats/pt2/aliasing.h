#pragma once

#include <unordered_set>

#include "core/graph/builder.h"

namespace hookscope::pt2 {

/// How memory was shared when PyTorch traced the model.
struct AliasFacts {
  /// Nodes whose results look at the memory of their first argument.
  std::unordered_set<NodeId> views;
  /// Those of them that returned that very tensor, such as a cast to the dtype that it has.
  std::unordered_set<NodeId> returnInput;
};

/// After an op that returns its input, export calls the input by the op's name, even outside the op's module.
/// This gives those readers the input back, so that a hook on the module leaves them alone.
void restoreEscapedNames(Graph& graph, const AliasFacts& facts);

/// Values never change, so after an in-place op every later reader of the same memory is given a new value:
/// the base with the write in it, or the same view of that.
void resolveWrites(GraphBuilder& builder, const AliasFacts& facts);

}  // namespace hookscope::pt2
