#pragma once

#include <string_view>

#include "core/graph/tree.h"

/// Python's arithmetic between Python numbers, and NumPy's where a tensor takes part.
namespace hookscope::expression {

Object applyUnary(std::string_view symbol, const Object& operand);
Object applyBinary(std::string_view symbol, const Object& left, const Object& right);
/// `left += right` and the like: a tensor keeps its dtype and shape.
Object applyUpdate(std::string_view symbol, const Object& left, const Object& right);
Object applyComparison(std::string_view symbol, const Object& left, const Object& right);

}  // namespace hookscope::expression
