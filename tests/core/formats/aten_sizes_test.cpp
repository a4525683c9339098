#include <gtest/gtest.h>

#include "core/base/error.h"
#include "core/formats/pt2/aten.h"

// The rest of the table is compared with PyTorch in tests/frameworks, but PyTorch 2.10 cannot save these operators.
namespace hookscope::pt2 {
namespace {

Tensor call(const std::string& target, const Constant& first, const Constant& second = {}) {
  Object kwargs = Object::dict();
  kwargs.add(target.starts_with("math.") ? "x" : "a", Object::literal(first));
  kwargs.add("b", Object::literal(second));
  return atenTable().all().at(target)->run(Arguments(Object::list(), kwargs)).front();
}

TEST(SizeArithmetic, RoundingGivesPythonIntegers) {
  const Tensor result = call("math.floor", -2.5);
  EXPECT_TRUE(result.isNumber());
  EXPECT_EQ(result.dtype(), DType::Int64);
  EXPECT_EQ(result.item(), -3);
  EXPECT_EQ(call("math.ceil", -2.5).item(), -2);
  EXPECT_THROW(call("math.ceil", 1e300), Error);
}

TEST(SizeArithmetic, OperatorsMeanWhatTheyDoInPython) {
  EXPECT_EQ(call("_operator.abs", int64_t{-3}).item(), 3);
  EXPECT_EQ(call("_operator.lshift", int64_t{3}, int64_t{2}).item(), 12);
  EXPECT_EQ(call("_operator.rshift", int64_t{-7}, int64_t{1}).item(), -4);
  EXPECT_EQ(call("_operator.xor", true, true).item(), 0);
  EXPECT_EQ(call("_operator.add", true, true).item(), 2);
  EXPECT_EQ(call("_operator.pow", int64_t{2}, int64_t{-1}).item(), 0.5);
  EXPECT_EQ(call("math.sqrt", int64_t{9}).item(), 3);
}

}  // namespace
}  // namespace hookscope::pt2
