#pragma once

#include <vector>

#include "core/inputs/inputs.h"

namespace hookscope {

class TableReader;

/// The `[inputs]` table of a session file, in the file's order.
std::vector<InputSpec> readInputTable(const TableReader& inputs);

}  // namespace hookscope
