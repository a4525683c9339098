#include "core/tensor/rounding.h"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/rounding.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace hookscope {
namespace HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Words = hn::RebindToUnsigned<Floats>;
using Vector = hn::Vec<Floats>;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// Adding 2^13 times a value's power of two pushes out the 13 bits that float16 lacks, and the adder rounds.
HWY_INLINE Vector roundToFloat16(Vector x) {
  const Floats d;
  const Vector magnitude = hn::Abs(x);
  const Vector power = hn::And(magnitude, hn::Set(d, kInfinity));
  const Vector shifter =
      hn::Mul(hn::Min(hn::Max(power, hn::Set(d, 0x1p-14F)), hn::Set(d, 0x1p16F)), hn::Set(d, 0x1p13F));
  const Vector rounded = hn::Sub(hn::Add(magnitude, shifter), shifter);
  return hn::CopySignToAbs(hn::IfThenElse(hn::Gt(rounded, hn::Set(d, 65504.0F)), hn::Set(d, kInfinity), rounded), x);
}

HWY_INLINE Vector roundToBFloat16(Vector x) {
  const Words du;
  const auto bits = hn::BitCast(du, x);
  const auto bias = hn::Add(hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1)), hn::Set(du, 0x7fff));
  const Vector rounded = hn::BitCast(Floats(), hn::And(hn::Add(bits, bias), hn::Set(du, 0xffff0000U)));
  return hn::IfThenElse(hn::IsNaN(x), x, rounded);
}

template <bool ToFloat16>
CastLoss roundAll(const float* in, float* out, int64_t length) {
  const Floats d;
  const Words du;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const Vector infinity = hn::Set(d, kInfinity);
  auto overflowed = hn::Zero(du);
  auto flushed = hn::Zero(du);
  HWY_ALIGN float tail[HWY_MAX_BYTES / sizeof(float)] = {};
  for (int64_t i = 0; i < length; i += lanes) {
    const bool whole = i + lanes <= length;
    if (!whole) std::copy(in + i, in + length, tail);
    const Vector x = hn::LoadU(d, whole ? in + i : tail);
    const Vector y = ToFloat16 ? roundToFloat16(x) : roundToBFloat16(x);
    const auto changed = hn::Ne(x, y);
    // A true lane is -1.
    overflowed =
        hn::Sub(overflowed, hn::BitCast(du, hn::VecFromMask(d, hn::And(changed, hn::Eq(hn::Abs(y), infinity)))));
    flushed = hn::Sub(flushed, hn::BitCast(du, hn::VecFromMask(d, hn::And(changed, hn::Eq(y, hn::Zero(d))))));
    hn::StoreU(y, d, whole ? out + i : tail);
    if (!whole) std::copy_n(tail, length - i, out + i);
  }
  return {hn::GetLane(hn::SumOfLanes(du, overflowed)), hn::GetLane(hn::SumOfLanes(du, flushed))};
}

CastLoss roundKernel(const float* in, float* out, int64_t length, bool toFloat16) {
  return toFloat16 ? roundAll<true>(in, out, length) : roundAll<false>(in, out, length);
}

}  // namespace HWY_NAMESPACE
}  // namespace hookscope
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hookscope {

HWY_EXPORT(roundKernel);

CastLoss roundSpan(const float* in, float* out, int64_t length, DType lowPrecision) {
  return HWY_DYNAMIC_DISPATCH(roundKernel)(in, out, length, lowPrecision == DType::Float16);
}

}  // namespace hookscope
#endif
