#pragma once

#include <string_view>
#include <vector>

#include "core/graph/sites.h"

namespace hookscope {

/// The frames of a Python traceback, as PyTorch's exporters store it with a node.
std::vector<SourceLine> parseStackTrace(std::string_view text);

}  // namespace hookscope
