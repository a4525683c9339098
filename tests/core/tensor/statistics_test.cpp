#include "core/tensor/statistics.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "core/base/threads.h"

namespace hookscope {
namespace {

/// The pattern, over and over.
Tensor repeated(const std::vector<double>& pattern, int64_t times = 1, DType dtype = DType::Float32) {
  std::vector<double> values;
  for (int64_t i = 0; i < times; ++i) values.insert(values.end(), pattern.begin(), pattern.end());
  return Tensor::fromValues(values, {static_cast<int64_t>(values.size())}, dtype);
}

TEST(Statistics, CoverTheFiniteValuesAndCountTheRest) {
  for (const int64_t times : {1, 5001}) {
    const Statistics s = statisticsOf(repeated({3, NAN, -4, HUGE_VAL, 0, -HUGE_VAL, 5}, times));
    EXPECT_EQ(s.nan, times);
    EXPECT_EQ(s.inf, 2 * times);
    EXPECT_EQ(s.zeros, times);
    EXPECT_EQ(s.min, -4);
    EXPECT_EQ(s.max, 5);
    EXPECT_EQ(s.smallestMagnitude, 3);
    EXPECT_NEAR(s.mean, 1, 1e-12);
    EXPECT_NEAR(s.std, std::sqrt(11.5), 1e-12);
    EXPECT_NEAR(s.norm, std::sqrt(50.0 * times), 1e-9);
  }
}

TEST(Statistics, HoldAtEveryScaleOfFloat32) {
  for (const double scale : {0x1p-148, 0x1p-100, 0x1p-30, 1.0, 0x1p60, 0x1p125}) {
    const Statistics s = statisticsOf(repeated({3 * scale, -4 * scale, -0.0, 5 * scale}, 9001));
    EXPECT_EQ(s.zeros, 9001);
    EXPECT_EQ(s.min, -4 * scale);
    EXPECT_EQ(s.max, 5 * scale);
    EXPECT_EQ(s.smallestMagnitude, 3 * scale);
    EXPECT_NEAR(s.mean / scale, 1, 1e-6);
    EXPECT_NEAR(s.std / scale, std::sqrt(11.5), 1e-5);
  }
}

TEST(Statistics, HoldNearTheLargestFloat64) {
  const Statistics s = statisticsOf(repeated({1.5e308, 0.5e308}, 3, DType::Float64));
  EXPECT_DOUBLE_EQ(s.mean, 1e308);
  EXPECT_DOUBLE_EQ(s.std, 0.5e308);
}

TEST(Statistics, ASmallSpreadSurvivesALargeMean) {
  EXPECT_NEAR(statisticsOf(repeated({1e7 - 1, 1e7 + 1}, 20000)).std, 1, 1e-6);
  EXPECT_EQ(statisticsOf(repeated({0.1}, 40000)).std, 0);
}

TEST(Statistics, ALoneNanIsFoundAnywhere) {
  for (const int64_t place : {0, 1, 2047, 2048, 16383, 19999}) {
    const Tensor x = repeated({1, 2}, 10000);
    x.mutableData<float>()[place] = NAN;
    EXPECT_EQ(statisticsOf(x).nan, 1) << place;
    EXPECT_EQ(statisticsOf(x).max, 2) << place;
  }
}

TEST(Statistics, DoNotDependOnTheThreadCount) {
  const Tensor x = repeated({0.1, 0.7, -3.3}, 40000);
  setThreadCount(1);
  const Statistics alone = statisticsOf(x);
  setThreadCount(3);
  const Statistics together = statisticsOf(x);
  setThreadCount(0);
  EXPECT_EQ(alone.mean, together.mean);
  EXPECT_EQ(alone.std, together.std);
}

TEST(Statistics, SeeOnlyAViewsOwnElements) {
  const Statistics s = statisticsOf(repeated({0, NAN, 4, NAN}).viewAs({1'000'000'000, 2}, {0, 2}, 0));
  EXPECT_EQ(s.nan, 0);
  EXPECT_EQ(s.zeros, 1'000'000'000);
  EXPECT_EQ(s.mean, 2);
  EXPECT_EQ(s.std, 2);
}

TEST(Statistics, AreZeroWithoutFiniteValues) {
  EXPECT_EQ(statisticsOf(repeated({NAN})).max, 0);
  EXPECT_EQ(statisticsOf(repeated({})).min, 0);
  EXPECT_EQ(statisticsOf(repeated({0}, 4096)).smallestMagnitude, 0);
}

TEST(Histogram, CountsTheExponentsOfLongTensorsOneByOne) {
  for (const int span : {1, 20, 31, 32, 200, 270}) {
    std::vector<double> values;
    Histogram::Exponents expected{};
    for (int i = 0; i < 100'003; ++i) {
      const int exponent = 127 - i * 7 % span;
      const bool isCounted = i % 5 != 0;
      values.push_back(isCounted ? std::ldexp(i % 2 == 0 ? 1.5 : -1, exponent)
                                 : std::array{0.0F, NAN, INFINITY}[i % 3]);
      expected[exponent - Histogram::kLowestExponent] += isCounted ? 1 : 0;
    }
    const Tensor x = Tensor::fromValues(values, {std::ssize(values)}, DType::Float32);
    EXPECT_EQ(exponentsOf(x, statisticsOf(x)), expected) << span;
  }
}

TEST(Histogram, BinsByValueAndByExponent) {
  const Tensor x = repeated({0, 1, 1.5, 64, NAN, 0x1p-149});
  const Histogram histogram = histogramOf(x, statisticsOf(x));

  EXPECT_EQ(histogram.linear[0], 2);
  EXPECT_EQ(histogram.linear[1], 2);
  EXPECT_EQ(histogram.linear[63], 1);
  EXPECT_EQ(histogram.byExponent[0], 1);
  EXPECT_EQ(histogram.byExponent[-Histogram::kLowestExponent], 2);
  EXPECT_EQ(std::accumulate(histogram.byExponent.begin(), histogram.byExponent.end(), int64_t{0}), 4);
}

TEST(RelativeError, IsInfiniteUnlessTheSameValuesAreNotFinite) {
  EXPECT_EQ(relativeError(repeated({1, -9, NAN, HUGE_VAL}), repeated({1, -8, NAN, HUGE_VAL})), 0.125);
  EXPECT_EQ(relativeError(repeated({0}), repeated({0})), 0);
  EXPECT_EQ(relativeError(repeated({1}), repeated({0})), HUGE_VAL);
  EXPECT_EQ(relativeError(repeated({1, NAN}), repeated({1, 2})), HUGE_VAL);
  EXPECT_EQ(relativeError(repeated({1, HUGE_VAL}), repeated({1, -HUGE_VAL})), HUGE_VAL);
  EXPECT_EQ(relativeError(repeated({1}), repeated({1, 1})), HUGE_VAL);
}

}  // namespace
}  // namespace hookscope
