#pragma once

#include <vector>

#include "core/hooks/expression.h"
#include "core/hooks/expression/syntax.h"

namespace hookscope::expression {

/// The value of the last statement, or `None` after an assignment.
Object execute(const std::vector<Statement>& statements, Scope& scope);

/// True for `shape`, `dtype`, `ndim` and `T`. Any other attribute is a key, as in `output.logits`.
bool isTensorAttribute(std::string_view name);

}  // namespace hookscope::expression
