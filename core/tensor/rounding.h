#pragma once

#include "core/tensor/convert.h"

namespace hookscope {

/// Rounds floats to the nearest float16 or bfloat16, ties to even. `out` may be `in`.
CastLoss roundSpan(const float* in, float* out, int64_t length, DType lowPrecision);

}  // namespace hookscope
