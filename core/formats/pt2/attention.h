#pragma once

#include "core/graph/builder.h"

namespace hookscope::pt2 {

/// Makes a `scaled_dot_product_attention` node a composite, whose scores, mask and softmax can take hooks.
void expandAttention(Node& node, GraphBuilder& builder);

}  // namespace hookscope::pt2
