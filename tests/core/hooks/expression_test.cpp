#include "core/hooks/expression.h"

#include <gmock/gmock.h>

#include <cmath>

#include "core/ops/autograd.h"
#include "tests/support/error_of.h"
#include "tests/support/gradients_of.h"

namespace hookscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Object vectorOf(const std::vector<double>& values, DType dtype = DType::Float32) {
  return Object::of(Tensor::fromValues(values, {static_cast<int64_t>(values.size())}, dtype));
}

class Expressions : public testing::Test {
 protected:
  Expressions() {
    Object kwargs = Object::dict();
    kwargs.add("attention_mask", vectorOf({1, 1, 0}, DType::Int64));
    kwargs.add("cache", {});
    scope = {{"x", vectorOf({1, 2, 3})},
             {"h", vectorOf({1, 2048, 60000}, DType::Float16)},
             {"output", Object::list({vectorOf({4, 5}), vectorOf({6})})},
             {"kwargs", kwargs},
             {"call", Object::literal(int64_t{2})}};
  }

  Object run(const std::string& text) { return Expression::parseStatements(text).run(scope); }
  std::vector<double> values(const std::string& text) { return run(text).leaf.toValues(); }
  bool holds(const std::string& text) { return Expression::parse(text).holds(scope); }

  /// `marked` is the text that the error must point at.
  void expectRefused(const std::string& text, const std::string& marked, const std::string& words) {
    const Error problem = errorOf([&] { run(text); });
    EXPECT_THAT(problem.what(), HasSubstr(words)) << text;
    ASSERT_TRUE(problem.span()) << text;
    EXPECT_EQ(text.substr(problem.span()->offset, problem.span()->length), marked) << text;
  }

  Scope scope;
};

std::vector<double> gradientOf(const std::string& text, const Tensor& x) {
  const auto loss = [&](const Tensors& leaves) {
    Scope scope{{"x", Object::of(leaves[0])}};
    return Expression::parseStatements(text).run(scope).leaf;
  };
  return ops::gradientsOf(loss, {x}, Tensor::fromValues({1}, {}, x.dtype()))[0].toValues();
}

TEST_F(Expressions, AssignmentNeverWritesIntoATensor) {
  const Object before = scope["output"];
  EXPECT_TRUE(run("y = output[0]; output[0][..., 1] = 0").isNone());
  EXPECT_THAT(values("output[0]"), ElementsAre(4, 0));
  EXPECT_THAT(values("y"), ElementsAre(4, 5));
  EXPECT_THAT(before.items[0].leaf.toValues(), ElementsAre(4, 5));
  EXPECT_TRUE(scope["output"].items[1].leaf.isSameAs(before.items[1].leaf));
}

TEST_F(Expressions, AssignedSlicesKeepTheTargetsDType) {
  run("kwargs['attention_mask'][1:] = x[1:] * 1.5; h[0] = x[0] / 3; h[1] = 1e9");
  EXPECT_THAT(values("kwargs['attention_mask']"), ElementsAre(1, 3, 4));
  EXPECT_THAT(values("h"), ElementsAre(0.333251953125, INFINITY, 60000));
  run("h *= x");
  EXPECT_TRUE(holds("kwargs['attention_mask'].dtype == int64 and h.dtype == 'fp16'"));
}

TEST_F(Expressions, EachOpIsRoundedToItsDType) {
  EXPECT_THAT(values("(h + 1) - h"), ElementsAre(1, 0, 0));
  EXPECT_THAT(values("h * 2 / 2"), ElementsAre(1, 2048, INFINITY));
  EXPECT_THAT(values("astype(x, uint8) * 100"), ElementsAre(100, 200, 44));
}

TEST_F(Expressions, PythonNumbersAreNeitherRoundedNorWidening) {
  EXPECT_THAT(values("h[2:] * 1e-9"), ElementsAre(1007 * 0x1p-24));
  EXPECT_THAT(values("h[2:] * [1e-9]"), ElementsAre(1007 * 0x1p-24));
  for (const char* text : {"h * 0.5", "h * [1, 0.5, 2]", "clip(h, -1.0, 1.0)", "where(h > 1, h, 0.5)", "h / sqrt(2)"}) {
    EXPECT_EQ(run(text).leaf.dtype(), DType::Float16) << text;
  }
  EXPECT_EQ(run("call * 3 // 2").constant, Constant(int64_t{3}));
  EXPECT_EQ(run("call / 2").constant, Constant(1.0));
  EXPECT_EQ(run("max(call, 5)").constant, Constant(int64_t{5}));
}

TEST_F(Expressions, RoundingLeavesOtherTensorsStorageAlone) {
  scope["raw"] = vectorOf({0.1}, DType::Float16);
  run("raw[:]; raw[0]; astype(raw, float16); astype(x / 10, float16); +raw");
  EXPECT_THAT(values("raw"), ElementsAre(0.1F));
}

TEST_F(Expressions, DictsAreIndexedByKeyPositionOrAttribute) {
  EXPECT_THAT(values("kwargs[0] + kwargs.attention_mask + kwargs[\"attention_mask\"]"), ElementsAre(3, 3, 0));
  EXPECT_TRUE(holds("kwargs[-1] is None and 'cache' in kwargs and len(kwargs) == 2"));
  run("kwargs['attention_mask'] = None");
  EXPECT_TRUE(scope["kwargs"].items[0].isNone());
}

TEST_F(Expressions, StringsWorkAsInPython) {
  scope["key"] = Object::literal(std::string("h.0.é.0.weight"));
  const auto text = [&](const std::string& source) { return std::get<std::string>(run(source).constant); };
  EXPECT_EQ(text("'module.' + key"), "module.h.0.é.0.weight");
  EXPECT_EQ(text("key[4] + key[-1] + key[:3] + key[4::-2] + key[99:]"), "éth.0é0h");
  EXPECT_EQ(text("key.replace('.0', '')"), "h.é.weight");
  EXPECT_EQ(text("key.replace('0', '00', 1)"), "h.00.é.0.weight");
  EXPECT_EQ(text("key.removeprefix('h.').removesuffix('.weight').removeprefix('x').removesuffix('')"), "0.é.0");
  EXPECT_TRUE(holds("key.startswith('h.') and key.endswith(('bias', 'weight')) and not key.endswith('h.')"));
  EXPECT_TRUE(holds("'.0.' in key and 'bias' not in key and key != 'h' and key[0] == 'h' and len(key) == 14"));
  run("key = None if key in ('a', 'h.0.é.0.weight') else key");
  EXPECT_TRUE(holds("key is None and key != 'h'"));
  expectRefused("key.startswith('h')", "key.startswith('h')", "a string is needed here, not None");
  expectRefused("'layer' + call", "'layer' + call", "cannot be applied");
  expectRefused("'ab'[2]", "'ab'[2]", "outside");
}

TEST_F(Expressions, StatementsTakeCommentsIndentationAndLongLines) {
  EXPECT_THAT(values("  # scale\r\n  a = (x *  # twice\n 2);; b = a + \\\n 1\n\n b\n"), ElementsAre(3, 5, 7));
  EXPECT_TRUE(run("# nothing").isNone());
}

TEST_F(Expressions, PyTorchHabitsAreAccepted) {
  EXPECT_THAT(values("torch.sum(x[None], dim=0, keepdim=True)[0]"), ElementsAre(1, 2, 3));
  EXPECT_THAT(values("x.clamp(min=2).to(torch.float16)"), ElementsAre(2, 2, 3));
  EXPECT_THAT(values("np.linalg.norm(x, p=1) + max(norm(x[:1]), 1e-6)"), ElementsAre(7));
}

TEST_F(Expressions, HabitsWithAnotherMeaningAreRefused) {
  expectRefused("torch.std(x)", "torch.std", "ddof=1");
  expectRefused("x.max(dim=0)[0]", "x.max(dim=0)", "only the values");
  expectRefused("max(x, 0.5)", "max(x, 0.5)", "maximum(a, b)");
  expectRefused("x.zero_()", "zero_", "Assign instead");
  expectRefused("return x", "return", "Assign instead");
  expectRefused("if call: x = 0", "if", "\"when\"");
  expectRefused("x > 0 && x < 1", "&&", "\"and\"");
  expectRefused("x ^ 2", "x ^ 2", "\"**\"");
}

TEST_F(Expressions, SyntaxErrorsMarkTheTextAtFault) {
  expectRefused("x = (x * 0.5", "(", "never closed");
  expectRefused("x = x[0)", ")", "does not close");
  expectRefused("x = x *", "", "a value is missing");
  expectRefused("x = 2x", "2x", "not a number");
  expectRefused("kwargs['a] = 1", "'a] = 1", "never closed");
  expectRefused("x + 1 = 2", "x + 1", "can be assigned");
  expectRefused("x = tahn(x)", "tahn", "Did you mean \"tanh\"?");
  expectRefused("sum(x, axes=0)", "axes", "sum(x, axis=None, keepdims=False)");
  expectRefused("where(x, 1)", "where(x, 1)", "needs its argument \"b\"");
  expectRefused("__import__('os')", "__import__", "no function");
  EXPECT_THAT(errorOf([] { Expression::parse("call = 2"); }).hint(), HasSubstr("=="));
}

TEST_F(Expressions, RunErrorsMarkTheTextAtFault) {
  expectRefused("y = outptu", "outptu", "Did you mean \"output\"?");
  expectRefused("kwargs['atention_mask'] = 0", "kwargs['atention_mask']", "Did you mean \"attention_mask\"?");
  expectRefused("1 + (x + output[0])", "x + output[0]", "[3] and [2]");
  expectRefused("output * 2", "output * 2", "Pick one item");
  expectRefused("absmax(output)", "absmax(output)", "Pick one item");
  expectRefused("output[..., 3] = 0", "output[..., 3]", "output[0][..., 3]");
  expectRefused("x[3] = 0", "x[3]", "index 3 is outside axis 0 of shape [3]");
  expectRefused("x[0, 0]", "x[0, 0]", "too many");
  expectRefused("x[:2] = x", "x[:2]", "does not fit");
  expectRefused("x[:3 / 2]", "3 / 2", "//");
  expectRefused("x[::0]", "x[::0]", "cannot be zero");
  expectRefused("call % 0", "call % 0", "division by zero");
  expectRefused("x * [[1], [1, 2]]", "x * [[1], [1, 2]]", "differ in length");
  expectRefused("kwargs[0] *= 0.5", "kwargs[0] *= 0.5", "does not fit");
  expectRefused("astype(x, 'flaot16')", "astype(x, 'flaot16')", "float16");
  expectRefused("cross_entropy(x, 3)", "cross_entropy(x, 3)", "outside the 3 classes");
}

TEST_F(Expressions, AConditionNeedsOneTruthValue) {
  EXPECT_TRUE(holds("absmax(h) > 5e4 and call == 2"));
  EXPECT_FALSE(holds("\n any(isnan(x))\n"));
  EXPECT_THAT(errorOf([&] { holds("x > 0"); }).hint(), HasSubstr("any(…) or all(…)"));
}

TEST_F(Expressions, NoTextOverflowsTheStackOrTheMemory) {
  const auto repeated = [](const std::string& part, int count) {
    std::string text;
    for (int i = 0; i < count; ++i) text += part;
    return text;
  };
  for (const std::string& text : {repeated("(", 9000) + "1" + repeated(")", 9000), repeated("-", 9000) + "x",
                                  repeated("not ", 9000) + "x", repeated("x+", 9000) + "x", repeated("x**", 9000) + "x",
                                  "x" + repeated("[:]", 9000), repeated("1 if x else ", 4000) + "1",
                                  repeated("abs(", 9000) + "x" + repeated(")", 9000), repeated("x = [x]\n", 5000)}) {
    EXPECT_THAT(errorOf([&] { run(text); }).message(), HasSubstr("nested")) << text.substr(0, 20);
  }
  EXPECT_THAT(errorOf([&] { run("a = [1]" + repeated("; a = a + a", 99)); }).message(), HasSubstr("more than"));
  EXPECT_THAT(errorOf([&] { run("a = 'a'" + repeated("; a += a", 99)); }).message(), HasSubstr("more than"));
  EXPECT_THAT(errorOf([&] { run(repeated("1;", 99999)); }).message(), HasSubstr("too long"));
}

TEST(ExpressionGradient, FlowsThroughEditsButNotIntoWhatTheyOverwrite) {
  const Tensor x = Tensor::fromValues({1, 2, 3}, {3});
  EXPECT_THAT(gradientOf("x[1] = 0; sum(x ** 2)", x), ElementsAre(2, 0, 6));
  EXPECT_THAT(gradientOf("x[:2] = x[2] * 5; sum(x)", x), ElementsAre(0, 0, 11));
  EXPECT_THAT(gradientOf("x[x > 2] *= 4; sum(x[::-1] * [1, 10, 100])", x), ElementsAre(100, 10, 4));
  EXPECT_THAT(gradientOf("sum(detach(x) * x)", x), ElementsAre(1, 2, 3));
  EXPECT_THAT(gradientOf("cross_entropy(x[:2] * [2, 1], 1)", x), ElementsAre(1, -0.5, 0));
}

TEST(ExpressionGradient, IsRoundedAfterEachOp) {
  const Tensor x = Tensor::fromValues({1}, {1}, DType::Float16);
  EXPECT_THAT(gradientOf("sum(x * 1024 * 2 ** -20 * 2 ** -10)", x), ElementsAre(0));  // Unrounded, it is 2⁻²⁰.
}

TEST(ExpressionUses, ListProvidedAndUnknownNamesWithTheirLiteralSubscripts) {
  const auto uses = Expression::parseStatements(
                        "m = kwargs['mask'][-1][call][0]; args[0][..., 2] = m * typo * inf\n"
                        "output = astype(output.logits, float16); n += output.shape[0]")
                        .uses({"args", "kwargs", "output", "call"});
  std::vector<std::string> shown;
  for (const NameUse& use : uses) {
    shown.push_back(use.name);
    for (const Constant& key : use.path) shown.back() += " " + toString(key);
    if (use.isAssigned) shown.back() += " =";
  }
  EXPECT_THAT(shown, ElementsAre("call", "kwargs 'mask' -1", "typo", "args 0 =", "output 'logits'",
                                 "output =", "output", "n ="));
  EXPECT_EQ(uses[1].span, (TextSpan{4, 6}));
}

TEST_F(Expressions, AnAbsentTensorInAListIsNone) {
  scope["args"] = Object::list({vectorOf({1}), Object::of({})});
  EXPECT_TRUE(holds("None in args and args == [1, None] and 2 not in args"));
  expectRefused("x + args[1:]", "x + args[1:]", "a tensor or a number is needed");
  expectRefused("a, x[0] = args", "x[0]", "not None");
}

TEST_F(Expressions, AChainOfJoinedListsIsStoppedAtItsFirstLongOne) {
  scope["a"] = Object::list(std::vector<Object>(60'000));
  expectRefused("len(a + a + a + a)", "a + a", "more than 100000 items");
}

}  // namespace
}  // namespace hookscope
