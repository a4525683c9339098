#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <numeric>

#include "core/base/text.h"
#include "core/hooks/expression.h"
#include "core/hooks/expression/values.h"

namespace hookscope {
namespace {

Scope fixtureNames() {
  std::vector<double> counting(24);
  std::iota(counting.begin(), counting.end(), 0);
  return {{"x", Object::of(Tensor::fromValues(counting, {2, 3, 4}))},
          {"row", Object::of(Tensor::fromValues({-1.5, 0.25, 2, 3}, {4}))},
          {"ids", Object::of(Tensor::fromInts({0, 3, 2, 1, 3, 1}, {2, 3}))},
          {"odd", Object::of(Tensor::fromValues({1, NAN, INFINITY, -INFINITY}, {4}))}};
}

void expectAnswer(const std::string& text, std::string_view shape, std::string_view values) {
  Scope scope = fixtureNames();
  const Tensor result = expression::toTensor(Expression::parseStatements(text).run(scope));
  ASSERT_EQ(toString(result.shape()), shape);
  const auto numbers = split(values, ' ');
  for (int64_t i = 0; i < result.count(); ++i) {
    const double expected = std::stod(std::string(numbers[i]));
    if (std::isfinite(expected)) {
      ASSERT_NEAR(result.at(i), expected, 2e-6 * std::abs(expected)) << "element " << i;
    } else {
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(result.at(i)) : result.at(i) == expected) << "element " << i;
    }
  }
}

TEST(Expression, AgreesWithNumPy) {
  std::ifstream answers("tests/fixtures/expressions/answers.tsv");
  int count = 0;
  for (std::string line; std::getline(answers, line); ++count) {
    const auto fields = split(line, '\t');
    SCOPED_TRACE(fields[0]);
    EXPECT_NO_THROW(expectAnswer(std::string(fields[0]), fields[1], fields[2]));
  }
  EXPECT_GT(count, 200);
}

}  // namespace
}  // namespace hookscope
