#pragma once

#include "core/graph/builder.h"

namespace hookscope::pt2 {

/// Makes one of kRecurrentOps a composite op, unless it reads a packed sequence. Any other node stays as it is.
void expandIfRecurrent(Node& node, GraphBuilder& builder);

}  // namespace hookscope::pt2
