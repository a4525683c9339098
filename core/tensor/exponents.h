#pragma once

#include <array>
#include <cstdint>

namespace hookscope {

constexpr int kExponentWindow = 32;
/// The length must be a multiple of this.
constexpr int64_t kExponentStep = 256;

/// Entry i counts the values whose biased exponent is `top - i`. The last entry takes all others: smaller ones,
/// zeros and larger ones.
std::array<int64_t, kExponentWindow> countExponents(const float* values, int64_t length, uint32_t top);

}  // namespace hookscope
