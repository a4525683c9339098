#pragma once

#include <cstdint>

/// Float32 functions over neighbouring elements, on this thread, with the widest vectors that the processor has.
/// They are right to a few units in the last place, and for NaN and infinities. `out` may be `in`.
namespace hookscope::ops::spans {

using Function = void (*)(const float* in, float* out, int64_t length);

void exp(const float* in, float* out, int64_t length);
void tanh(const float* in, float* out, int64_t length);
void sigmoid(const float* in, float* out, int64_t length);
void erf(const float* in, float* out, int64_t length);
void relu(const float* in, float* out, int64_t length);
void silu(const float* in, float* out, int64_t length);
void gelu(const float* in, float* out, int64_t length);
void geluTanh(const float* in, float* out, int64_t length);

/// Derivatives.
void siluSlope(const float* in, float* out, int64_t length);
void geluSlope(const float* in, float* out, int64_t length);
void geluTanhSlope(const float* in, float* out, int64_t length);

/// Writes exp(in - shift), and returns the sum of that.
float expShifted(const float* in, float* out, int64_t length, float shift);
/// NaN if any value is, and -inf if there are none.
float largest(const float* in, int64_t length);

}  // namespace hookscope::ops::spans
