#include "core/tensor/convert.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>

namespace hookscope {
namespace {

using ::testing::ElementsAre;

Tensor floats(const std::vector<double>& values, DType dtype = DType::Float32) {
  return Tensor::fromValues(values, {static_cast<int64_t>(values.size())}, dtype);
}

TEST(Convert, Float16RoundsTiesToEvenAndCountsWhatItLost) {
  CastLoss loss;
  const Tensor half =
      convert(floats({2049, 2051, 65519, 65520, -1e9, 0x1p-25, 0x1.8p-25, HUGE_VAL, 0}), DType::Float16, &loss);

  EXPECT_THAT(half.toValues(), ElementsAre(2048, 2052, 65504, HUGE_VAL, -HUGE_VAL, 0, 0x1p-24, HUGE_VAL, 0));
  EXPECT_EQ(loss.overflowed, 2);
  EXPECT_EQ(loss.flushed, 1);
}

TEST(Convert, Float32sLowestOverflowsInBFloat16) {
  CastLoss loss;
  EXPECT_THAT(convert(floats({257, 259, -0x1.fffffep127}), DType::BFloat16, &loss).toValues(),
              ElementsAre(256, 260, -HUGE_VAL));
  EXPECT_EQ(loss.overflowed, 1);
}

TEST(Convert, NanWithAnyPayloadStaysNan) {
  const Tensor x = Tensor::empty(DType::Float32, {2});
  x.mutableData<float>()[0] = std::bit_cast<float>(0x7f800001U);
  x.mutableData<float>()[1] = std::bit_cast<float>(0xffffffffU);
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    CastLoss loss;
    EXPECT_THAT(convert(x, dtype, &loss).toValues(), ::testing::Each(::testing::IsNan()));
    EXPECT_FALSE(loss.any());
    EXPECT_TRUE(std::isnan(fromBits(toBits(x.data<float>()[0], dtype), dtype)));
  }
}

TEST(Convert, EveryValueSurvivesAndEveryMidpointGoesToItsEvenNeighbour) {
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    std::vector<double> inputs;
    std::vector<double> expected;
    for (uint16_t bits = 0; std::isfinite(fromBits(bits + 1, dtype)); ++bits) {
      const double low = fromBits(bits, dtype);
      const double high = fromBits(bits + 1, dtype);
      const auto middle = static_cast<float>((low + high) / 2);
      inputs.insert(inputs.end(), {-low, std::nextafter(middle, 0.0F), middle, std::nextafter(middle, HUGE_VALF)});
      expected.insert(expected.end(), {-low, low, bits % 2 == 0 ? low : high, high});
    }
    EXPECT_TRUE(convert(floats(inputs), dtype).toValues() == expected) << nameOf(dtype);
    for (double& input : inputs) input = fromBits(toBits(static_cast<float>(input), dtype), dtype);
    EXPECT_TRUE(inputs == expected) << nameOf(dtype);
  }
}

TEST(Convert, Float64LosesToFloat32Too) {
  CastLoss loss;
  convert(floats({1e300, 1e-300, 1}, DType::Float64), DType::Float32, &loss);
  EXPECT_EQ(loss.overflowed, 1);
  EXPECT_EQ(loss.flushed, 1);
}

TEST(Convert, IntegersTruncateAndWrap) {
  EXPECT_THAT(convert(floats({-1.9, 2.9, 300}), DType::Int64).toInts(), ElementsAre(-1, 2, 300));
  EXPECT_THAT(convert(Tensor::fromInts({-1, 200, 300}, {3}), DType::UInt8).toInts(), ElementsAre(255, 200, 44));
  EXPECT_THAT(convert(Tensor::fromInts({200}, {1}, DType::UInt8), DType::Int8).toInts(), ElementsAre(-56));
  EXPECT_THAT(convert(floats({0.1, 0, NAN}), DType::Bool).toInts(), ElementsAre(1, 0, 1));
}

TEST(Convert, WideningSharesTheStorageAndNarrowingKeepsTheLayout) {
  const Tensor transposed = floats({1, 2, 3, 4, 5, 6}).viewAs({3, 2}, {1, 3}, 0);
  const Tensor half = convert(transposed, DType::Float16);

  EXPECT_THAT(half.strides(), ElementsAre(1, 3));
  EXPECT_EQ(convert(half, DType::Float32).storage(), half.storage());
}

TEST(Convert, ABroadcastViewLosesOnceForEachRepeat) {
  CastLoss loss;
  const Tensor half = convert(floats({1e9, 1}).viewAs({1000, 2}, {0, 1}, 0), DType::Float16, &loss);

  EXPECT_EQ(loss.overflowed, 1000);
  EXPECT_EQ(half.at(1998), HUGE_VAL);
  EXPECT_EQ(half.storage()->bytes(), 8);
}

TEST(Convert, TopBitOfUInt64IsNoSign) {
  const Tensor large = Tensor::fromInts({INT64_MIN, 1}, {2}, DType::UInt64);

  EXPECT_EQ(large.at(0), 0x1p63);
  EXPECT_THAT(large.toValues(), ElementsAre(0x1p63, 1));
  EXPECT_THAT(convert(large, DType::Float32).toValues(), ElementsAre(0x1p63, 1));
}

TEST(RoundInPlace, RoundsFloatsAndWrapsIntegers) {
  const Tensor half = floats({2049, 1e9}, DType::Float16);
  const Tensor bytes = Tensor::fromInts({128}, {}, DType::Int8);

  EXPECT_EQ(roundInPlace(half).overflowed, 1);
  roundInPlace(bytes);

  EXPECT_THAT(half.toValues(), ElementsAre(2048, HUGE_VAL));
  EXPECT_EQ(bytes.item(), -128);
}

}  // namespace
}  // namespace hookscope
