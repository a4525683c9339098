#pragma once

#include "core/graph/graph.h"

namespace hookscope {

/// The values in the dtype that the input declares. Floats may round; a value that would change in any other way,
/// such as 1.5 for an integer or 1e6 for float16, is an Error.
Tensor convertInput(const Tensor& given, const Value& input);

}  // namespace hookscope
