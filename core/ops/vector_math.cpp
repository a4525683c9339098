#include "core/ops/vector_math.h"

#include <algorithm>
#include <limits>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/ops/vector_math.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace hookscope::ops::spans {
namespace HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr double kRootHalf = std::numbers::sqrt2 / 2;
constexpr double kGeluScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;

HWY_INLINE Vector all(double value) { return hn::Set(Floats(), static_cast<float>(value)); }

/// The constant term comes first.
template <class... Rest>
HWY_INLINE Vector polynomial(Vector x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return all(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, all(first));
  }
}

/// exp(x) = 2^n exp(r), with |r| at most ln(2) / 2 and Taylor's series for exp(r).
HWY_INLINE Vector expOf(Vector x) {
  const Floats d;
  const hn::RebindToSigned<Floats> di;
  // Lanes that vanish are computed at 0: arithmetic that underflows is slow, and masks are full of such lanes.
  const auto vanishes = hn::Lt(x, all(-104));
  const Vector bounded = hn::IfThenZeroElse(vanishes, hn::IfThenElse(hn::Gt(x, all(89)), all(89), x));
  const Vector shifter = all(0x1.8p23);  // Adding it rounds to an integer, which the low bits then hold.
  const Vector shifted = hn::MulAdd(bounded, all(std::numbers::log2e), shifter);
  const Vector n = hn::Sub(shifted, shifter);
  constexpr double kLn2High = 0.693359375;
  const Vector r = hn::NegMulAdd(n, all(std::numbers::ln2 - kLn2High), hn::NegMulAdd(n, all(kLn2High), bounded));
  const Vector series = polynomial(r, 1, 1, 1 / 2., 1 / 6., 1 / 24., 1 / 120., 1 / 720., 1 / 5040.);
  // 2^n in two factors, since n reaches past both ends of the exponent's range.
  const auto exponent = hn::Sub(hn::BitCast(di, shifted), hn::BitCast(di, all(0x1.8p23 - 254)));
  const auto half = hn::ShiftRight<1>(exponent);
  const Vector partly = hn::Mul(series, hn::BitCast(d, hn::ShiftLeft<23>(half)));
  return hn::IfThenZeroElse(vanishes, hn::Mul(partly, hn::BitCast(d, hn::ShiftLeft<23>(hn::Sub(exponent, half)))));
}

HWY_INLINE Vector onePlusExpOfMinus(Vector x) { return hn::Add(all(1), expOf(hn::Neg(x))); }
HWY_INLINE Vector sigmoidOf(Vector x) { return hn::Div(all(1), onePlusExpOfMinus(x)); }
HWY_INLINE Vector siluOf(Vector x) { return hn::Div(x, onePlusExpOfMinus(x)); }
HWY_INLINE Vector reluOf(Vector x) { return hn::IfThenZeroElse(hn::Lt(x, all(0)), x); }

HWY_INLINE Vector tanhOf(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector series = polynomial(hn::Mul(x, x), 1, -1 / 3., 2 / 15., -17 / 315., 62 / 2835., -1382 / 155925.,
                                   21844 / 6081075., -929569 / 638512875.);
  const Vector far = hn::Sub(all(1), hn::Div(all(2), hn::Add(expOf(hn::Add(size, size)), all(1))));
  return hn::CopySign(hn::IfThenElse(hn::Lt(size, all(0.5)), hn::Mul(size, series), far), x);
}

/// erfc(x) / exp(-x²) for x ≥ 0, by Abramowitz and Stegun's 7.1.26: erfc is then within 1.5e-7.
HWY_INLINE Vector scaledErfc(Vector x) {
  const Vector t = hn::Div(all(1), hn::MulAdd(x, all(0.3275911), all(1)));
  return hn::Mul(t, polynomial(t, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429));
}

HWY_INLINE Vector erfOf(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector square = hn::Mul(x, x);
  const Vector series = polynomial(square, 1, -1 / 3., 1 / 10., -1 / 42., 1 / 216., -1 / 1320., 1 / 9360., -1 / 75600.,
                                   1 / 685440., -1 / 6894720.);
  const Vector near = hn::Mul(hn::Mul(size, all(2 * std::numbers::inv_sqrtpi)), series);
  const Vector far = hn::NegMulAdd(scaledErfc(size), expOf(hn::Neg(square)), all(1));
  return hn::CopySign(hn::IfThenElse(hn::Lt(size, all(0.9)), near, far), x);
}

HWY_INLINE Vector bellOf(Vector x) { return expOf(hn::Mul(hn::Mul(x, all(-0.5)), x)); }

HWY_INLINE Vector normalCdf(Vector x, Vector bell) {
  const Vector tail = hn::Mul(scaledErfc(hn::Mul(hn::Abs(x), all(kRootHalf))), hn::Mul(bell, all(0.5)));
  return hn::IfThenElse(hn::Lt(x, all(0)), tail, hn::Sub(all(1), tail));
}

HWY_INLINE Vector geluOf(Vector x) { return hn::Mul(x, normalCdf(x, bellOf(x))); }

HWY_INLINE Vector geluSlopeOf(Vector x) {
  const Vector bell = bellOf(x);
  return hn::MulAdd(hn::Mul(x, bell), all(kRootHalf * std::numbers::inv_sqrtpi), normalCdf(x, bell));
}

/// (1 + tanh(u)) / 2 is sigmoid(2u); this is 2u.
HWY_INLINE Vector geluLogit(Vector x) {
  return hn::Mul(x, polynomial(hn::Mul(x, x), kGeluScale, kGeluScale * kGeluCubic));
}
HWY_INLINE Vector geluTanhOf(Vector x) { return hn::Div(x, onePlusExpOfMinus(geluLogit(x))); }

/// The derivative of x * gate, where the gate is a sigmoid whose argument has this slope.
HWY_INLINE Vector gatedSlope(Vector x, Vector gate, Vector logitSlope) {
  return hn::MulAdd(hn::Mul(x, hn::Mul(gate, hn::Sub(all(1), gate))), logitSlope, gate);
}
HWY_INLINE Vector siluSlopeOf(Vector x) { return gatedSlope(x, sigmoidOf(x), all(1)); }
HWY_INLINE Vector geluTanhSlopeOf(Vector x) {
  return gatedSlope(x, sigmoidOf(geluLogit(x)), polynomial(hn::Mul(x, x), kGeluScale, 3 * kGeluScale * kGeluCubic));
}

/// The last, partial vector of a span.
struct Tail {
  HWY_ALIGN float values[HWY_MAX_BYTES / sizeof(float)];

  HWY_INLINE Vector load(const float* in, int64_t length, float padding) {
    hn::Store(all(padding), Floats(), values);
    std::copy_n(in, length, values);
    return hn::Load(Floats(), values);
  }
  HWY_INLINE void store(Vector x, float* out, int64_t length) {
    hn::Store(x, Floats(), values);
    std::copy_n(values, length, out);
  }
};

template <Vector (*F)(Vector)>
HWY_INLINE void apply(const float* in, float* out, int64_t length) {
  const Floats d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t i = 0;
  for (; i + lanes <= length; i += lanes) hn::StoreU(F(hn::LoadU(d, in + i)), d, out + i);
  Tail tail;
  if (i < length) tail.store(F(tail.load(in + i, length - i, 0)), out + i, length - i);
}

void expKernel(const float* in, float* out, int64_t length) { apply<expOf>(in, out, length); }
void tanhKernel(const float* in, float* out, int64_t length) { apply<tanhOf>(in, out, length); }
void sigmoidKernel(const float* in, float* out, int64_t length) { apply<sigmoidOf>(in, out, length); }
void erfKernel(const float* in, float* out, int64_t length) { apply<erfOf>(in, out, length); }
void reluKernel(const float* in, float* out, int64_t length) { apply<reluOf>(in, out, length); }
void siluKernel(const float* in, float* out, int64_t length) { apply<siluOf>(in, out, length); }
void geluKernel(const float* in, float* out, int64_t length) { apply<geluOf>(in, out, length); }
void geluTanhKernel(const float* in, float* out, int64_t length) { apply<geluTanhOf>(in, out, length); }
void siluSlopeKernel(const float* in, float* out, int64_t length) { apply<siluSlopeOf>(in, out, length); }
void geluSlopeKernel(const float* in, float* out, int64_t length) { apply<geluSlopeOf>(in, out, length); }
void geluTanhSlopeKernel(const float* in, float* out, int64_t length) { apply<geluTanhSlopeOf>(in, out, length); }

float expShiftedKernel(const float* in, float* out, int64_t length, float shift) {
  const Floats d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const Vector shifts = all(shift);
  Vector sum = hn::Zero(d);
  int64_t i = 0;
  for (; i + lanes <= length; i += lanes) {
    const Vector y = expOf(hn::Sub(hn::LoadU(d, in + i), shifts));
    sum = hn::Add(sum, y);
    hn::StoreU(y, d, out + i);
  }
  if (i < length) {
    Tail tail;
    const Vector y = expOf(hn::Sub(tail.load(in + i, length - i, 0), shifts));
    sum = hn::Add(sum, hn::IfThenElseZero(hn::FirstN(d, length - i), y));
    tail.store(y, out + i, length - i);
  }
  return hn::GetLane(hn::SumOfLanes(d, sum));
}

float largestKernel(const float* in, int64_t length) {
  const Floats d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const int64_t whole = length - length % lanes;
  Tail tail;
  Vector peak = tail.load(in + whole, length - whole, -kInfinity);
  auto nan = hn::IsNaN(peak);
  for (int64_t i = 0; i < whole; i += lanes) {
    const Vector x = hn::LoadU(d, in + i);
    peak = hn::Max(peak, x);
    nan = hn::Or(nan, hn::IsNaN(x));
  }
  return hn::AllFalse(d, nan) ? hn::GetLane(hn::MaxOfLanes(d, peak)) : std::numeric_limits<float>::quiet_NaN();
}

}  // namespace HWY_NAMESPACE
}  // namespace hookscope::ops::spans
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hookscope::ops::spans {

#define HOOKSCOPE_DISPATCH(name) \
  HWY_EXPORT(name##Kernel);      \
  void name(const float* in, float* out, int64_t length) { HWY_DYNAMIC_DISPATCH(name##Kernel)(in, out, length); }

HOOKSCOPE_DISPATCH(exp)
HOOKSCOPE_DISPATCH(tanh)
HOOKSCOPE_DISPATCH(sigmoid)
HOOKSCOPE_DISPATCH(erf)
HOOKSCOPE_DISPATCH(relu)
HOOKSCOPE_DISPATCH(silu)
HOOKSCOPE_DISPATCH(gelu)
HOOKSCOPE_DISPATCH(geluTanh)
HOOKSCOPE_DISPATCH(siluSlope)
HOOKSCOPE_DISPATCH(geluSlope)
HOOKSCOPE_DISPATCH(geluTanhSlope)

HWY_EXPORT(expShiftedKernel);
HWY_EXPORT(largestKernel);

float expShifted(const float* in, float* out, int64_t length, float shift) {
  return HWY_DYNAMIC_DISPATCH(expShiftedKernel)(in, out, length, shift);
}

float largest(const float* in, int64_t length) { return HWY_DYNAMIC_DISPATCH(largestKernel)(in, length); }

}  // namespace hookscope::ops::spans
#endif
