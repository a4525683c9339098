#pragma once

#include "core/tensor/tensor.h"

namespace hookscope {

/// Fills `to`, which may be a strided view of a tensor still being made, from a tensor of the same shape and Element.
void copyElements(const Tensor& from, const Tensor& to);

}  // namespace hookscope
