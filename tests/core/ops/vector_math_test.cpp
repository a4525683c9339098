#include "core/ops/vector_math.h"

#include <gmock/gmock.h>

#include <cmath>
#include <vector>

namespace hookscope::ops {
namespace {

std::vector<float> applied(spans::Function f, std::vector<float> values) {
  f(values.data(), values.data(), static_cast<int64_t>(values.size()));
  return values;
}

/// Over both signs and all magnitudes up to 88.
void expectClose(spans::Function f, double (*exact)(double), double relative, double absolute = 0) {
  std::vector<float> inputs{0};
  for (int step = 0; step <= 30000; ++step) {
    const auto x = static_cast<float>(87 * std::pow(0.999, step));
    inputs.insert(inputs.end(), {x, -x});
  }
  const std::vector<float> results = applied(f, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    ASSERT_NEAR(results[i], exact(inputs[i]), relative * std::abs(exact(inputs[i])) + absolute) << inputs[i];
  }
}

TEST(VectorMath, IsRightToAFewUnitsInTheLastPlace) {
  expectClose(spans::exp, ::exp, 2e-7);
  expectClose(spans::tanh, ::tanh, 4e-7);
  expectClose(spans::erf, ::erf, 5e-7);
  expectClose(spans::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 3e-7);
  expectClose(spans::gelu, [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; }, 1e-6, 3e-7);
}

TEST(VectorMath, ExpOverflowsAndVanishesWhereFloat32Does) {
  EXPECT_THAT(
      applied(spans::exp, {88.7F, 88.8F, 1e30F, HUGE_VALF, -103.5F, -104.5F, -HUGE_VALF}),
      ::testing::ElementsAre(::testing::FloatEq(std::exp(88.7F)), HUGE_VALF, HUGE_VALF, HUGE_VALF, 0x1p-149F, 0, 0));
}

TEST(VectorMath, SaturatesAtInfinityAndKeepsNan) {
  using ::testing::ElementsAre;
  EXPECT_THAT(applied(spans::tanh, {HUGE_VALF, -HUGE_VALF}), ElementsAre(1, -1));
  EXPECT_THAT(applied(spans::erf, {HUGE_VALF, -HUGE_VALF}), ElementsAre(1, -1));
  EXPECT_THAT(applied(spans::sigmoid, {HUGE_VALF, -HUGE_VALF}), ElementsAre(1, 0));
  for (const auto gated : {spans::gelu, spans::geluTanh, spans::silu}) {
    EXPECT_THAT(applied(gated, {HUGE_VALF, 1e30F, -1e30F}), ElementsAre(HUGE_VALF, 1e30F, 0));
  }
  for (const auto f : {spans::exp, spans::tanh, spans::erf, spans::sigmoid, spans::relu, spans::gelu, spans::silu}) {
    EXPECT_TRUE(std::isnan(applied(f, {NAN})[0]));
  }
}

TEST(VectorMath, RowHelpersCoverAPartialLastVector) {
  std::vector<float> row(19, -3);
  row.back() = -2;
  EXPECT_EQ(spans::largest(row.data(), 19), -2);
  EXPECT_FLOAT_EQ(spans::expShifted(row.data(), row.data(), 19, -3), 18 + std::exp(1.0F));
  row[2] = NAN;
  EXPECT_TRUE(std::isnan(spans::largest(row.data(), 19)));
}

}  // namespace
}  // namespace hookscope::ops
