#pragma once

#include <array>
#include <string_view>

#include "core/graph/builder.h"

namespace hookscope::pt2 {

/// In the order of Recurrence::Cell.
constexpr std::array<std::string_view, 4> kRecurrentOps{"lstm", "gru", "rnn_tanh", "rnn_relu"};

/// Makes one of those a composite op, unless it reads a packed sequence. Any other node stays as it is.
void expandIfRecurrent(Node& node, GraphBuilder& builder);

}  // namespace hookscope::pt2
