#pragma once

#include "core/graph/graph.h"

namespace hookscope {

/// Makes the ops of each module call read that call's own binding of each argument, so that an edit reaches no
/// other reader. A call without a signature first gets one from the tensors that cross its boundary.
void bindCalls(Graph& graph);

}  // namespace hookscope
