#include "core/tensor/exponents.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/exponents.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace hookscope {
namespace HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace hn = hwy::HWY_NAMESPACE;

using Words = hn::CappedTag<uint32_t, kExponentStep / 16>;
using Vector = hn::Vec<Words>;
using Counts = std::array<int64_t, kExponentWindow>;

/// Each value sets one bit of a word, and the words are summed bit by bit with carry-save adders. Plane k holds bit
/// k of each of the 32 counts. Scattered increments would take several times as long.
template <int Level>
HWY_INLINE Vector carryOf(const uint32_t* bits, Vector top, Vector* planes) {
  const Words d;
  if constexpr (Level == 0) {
    const Vector exponent = hn::ShiftRight<24>(hn::ShiftLeft<1>(hn::LoadU(d, bits)));
    return hn::Shl(hn::Set(d, 1), hn::Min(hn::Sub(top, exponent), hn::Set(d, kExponentWindow - 1)));
  } else {
    const Vector a = carryOf<Level - 1>(bits, top, planes);
    const Vector b = carryOf<Level - 1>(bits + (hn::Lanes(d) << (Level - 1)), top, planes);
    const Vector odd = hn::Xor(a, b);
    const Vector carry = hn::OrAnd(hn::And(a, b), odd, planes[Level - 1]);
    planes[Level - 1] = hn::Xor(odd, planes[Level - 1]);
    return carry;
  }
}

/// Byte b of counter k counts bit 8b + k.
HWY_INLINE void spread(Vector word, int weight, Vector* counters) {
  const Vector ones = hn::Set(Words(), 0x01010101);
#pragma GCC unroll 8
  for (int k = 0; k < 8; ++k) {
    counters[k] = hn::Add(counters[k], hn::ShiftLeftSame(hn::And(hn::ShiftRightSame(word, k), ones), weight));
  }
}

HWY_INLINE void drain(Vector* counters, int64_t worth, Counts& counts) {
  const Words d;
  for (int k = 0; k < 8; ++k) {
    for (int low = 0; low < 2; ++low) {
      const Vector pairs = hn::And(hn::ShiftRightSame(counters[k], 8 * low), hn::Set(d, 0x00ff00ff));
      const uint32_t sums = hn::GetLane(hn::SumOfLanes(d, pairs));
      counts[8 * low + k] += worth * (sums & 0xffff);
      counts[8 * low + 16 + k] += worth * (sums >> 16);
    }
    counters[k] = hn::Zero(d);
  }
}

Counts exponentKernel(const float* values, int64_t length, uint32_t top) {
  constexpr int kPlanes = 4;
  const Words d;
  const auto step = static_cast<int64_t>(hn::Lanes(d)) << kPlanes;
  const auto* bits = reinterpret_cast<const uint32_t*>(values);
  const Vector zero = hn::Zero(d);
  Vector planes[kPlanes] = {zero, zero, zero, zero};
  Vector counters[8] = {zero, zero, zero, zero, zero, zero, zero, zero};
  Counts counts{};
  for (int64_t i = 0; i < length;) {
    for (int round = 0; round < UINT8_MAX && i < length; ++round, i += step) {
      spread(carryOf<kPlanes>(bits + i, hn::Set(d, top), planes), 0, counters);
    }
    drain(counters, 1 << kPlanes, counts);
  }
  for (int k = 0; k < kPlanes; ++k) spread(planes[k], k, counters);
  drain(counters, 1, counts);
  return counts;
}

}  // namespace HWY_NAMESPACE
}  // namespace hookscope
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hookscope {

HWY_EXPORT(exponentKernel);

std::array<int64_t, kExponentWindow> countExponents(const float* values, int64_t length, uint32_t top) {
  return HWY_DYNAMIC_DISPATCH(exponentKernel)(values, length, top);
}

}  // namespace hookscope
#endif
