#pragma once

#include <string_view>

#include "core/tensor/tensor.h"

namespace hookscope::ops {

/// With or without `->`, and with `...`. Operands are multiplied from left to right, and a size of 1 broadcasts.
Tensor einsum(std::string_view equation, const Tensors& operands);
/// Sums products over pairs of axes. The other axes of `a` come first, then those of `b`.
Tensor tensordot(const Tensor& a, const Tensor& b, const Ints& axesOfA, const Ints& axesOfB);

}  // namespace hookscope::ops
