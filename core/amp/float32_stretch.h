#pragma once

#include <vector>

#include "core/graph/graph.h"

namespace hookscope {

/// By NodeId, whether a model that was traced only in float32 seems to hand the node float32 on purpose.
///
/// Such a file spells both `x.float()` and the `.to(input_dtype)` after it as casts to float32. A stretch begins at
/// a cast to float32, and ends at the next one after some arithmetic, at a matrix product with a tensor
/// from outside it, or where the module that began it returns.
std::vector<bool> guessFloat32Stretches(const Graph& graph);

}  // namespace hookscope
