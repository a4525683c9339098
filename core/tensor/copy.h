#pragma once

#include "core/tensor/tensor.h"

namespace hookscope {

/// Fills `to`, which may be a strided view of a tensor still being made, from a tensor of the same shape and Element.
void copyElements(const Tensor& from, const Tensor& to);

/// `length` elements of `dtype`, with steps that count elements.
void copyRun(DType dtype, const void* from, int64_t fromStep, void* to, int64_t toStep, int64_t length);

}  // namespace hookscope
