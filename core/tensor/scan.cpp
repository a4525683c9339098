#include "core/tensor/scan.h"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/scan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace hookscope {
namespace HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace hn = hwy::HWY_NAMESPACE;

FloatScan scanKernel(const float* values, int64_t length, float scale, float pivot) {
  const hn::CappedTag<float, kScanStep / 2> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto scales = hn::Set(d, scale);
  const auto pivots = hn::Set(d, pivot);
  const auto allOnes = hn::Set(du, ~0U);
  auto low = hn::Set(d, values[0]);
  auto high = low;
  auto smallest = allOnes;
  auto zeros = hn::Zero(du);
  auto sum = hn::Zero(d);
  auto squares = hn::Zero(d);
  for (int64_t i = 0; i < length; i += 2 * lanes) {
    const auto a = hn::LoadU(d, values + i);
    const auto b = hn::LoadU(d, values + i + lanes);
    low = hn::Min(low, hn::Min(a, b));
    high = hn::Max(high, hn::Max(a, b));
    // Twice the bits, less one: ordered as the magnitudes are, but zero wraps round to the very end.
    const auto rankA = hn::Add(hn::ShiftLeft<1>(hn::BitCast(du, a)), allOnes);
    const auto rankB = hn::Add(hn::ShiftLeft<1>(hn::BitCast(du, b)), allOnes);
    smallest = hn::Min(smallest, hn::Min(rankA, rankB));
    zeros = hn::Sub(zeros,
                    hn::Add(hn::VecFromMask(du, hn::Eq(rankA, allOnes)), hn::VecFromMask(du, hn::Eq(rankB, allOnes))));
    const auto deviationA = hn::MulSub(a, scales, pivots);
    const auto deviationB = hn::MulSub(b, scales, pivots);
    sum = hn::Add(sum, hn::Add(deviationA, deviationB));
    squares = hn::Add(squares, hn::MulAdd(deviationA, deviationA, hn::Mul(deviationB, deviationB)));
  }
  const uint32_t smallestRank = hn::GetLane(hn::MinOfLanes(du, smallest));
  return {.min = hn::GetLane(hn::MinOfLanes(d, low)),
          .max = hn::GetLane(hn::MaxOfLanes(d, high)),
          .smallestMagnitude = std::bit_cast<float>((smallestRank + 1) >> 1),
          .zeros = hn::GetLane(hn::SumOfLanes(du, zeros)),
          .sum = hn::GetLane(hn::SumOfLanes(d, sum)),
          .sumOfSquares = hn::GetLane(hn::SumOfLanes(d, squares))};
}

}  // namespace HWY_NAMESPACE
}  // namespace hookscope
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hookscope {

HWY_EXPORT(scanKernel);

FloatScan scanFloats(const float* values, int64_t length, float scale, float pivot) {
  return HWY_DYNAMIC_DISPATCH(scanKernel)(values, length, scale, pivot);
}

}  // namespace hookscope
#endif
