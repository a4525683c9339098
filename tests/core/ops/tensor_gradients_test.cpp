#include "core/ops/activations.h"
#include "core/ops/cumulative.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/padding.h"
#include "core/ops/rearrange.h"
#include "core/ops/scatter.h"
#include "core/ops/special.h"
#include "core/ops/unary.h"
#include "tests/core/ops/gradient_check.h"

namespace hookscope::ops {
namespace {

using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Tensor&, const Tensor&);

/// Between 0.1 and 0.9.
Tensor fractions(const Shape& shape, uint64_t seed = 1) {
  return randomUniform(shape, seed, DType::Float64) * 0.8 + 0.1;
}

void expectGradients(const Tensor& x, std::initializer_list<Unary> functions) {
  for (const Unary& f : functions) {
    EXPECT_TRUE(gradientsMatch([f](const Tensors& in) { return f(in[0]); }, {x}))
        << "function " << &f - functions.begin();
  }
}

void expectGradients(const Tensor& a, const Tensor& b, std::initializer_list<Binary> functions) {
  for (const Binary& f : functions) {
    EXPECT_TRUE(gradientsMatch([f](const Tensors& in) { return f(in[0], in[1]); }, {a, b}))
        << "function " << &f - functions.begin();
  }
}

TEST(TensorGradients, FunctionsOfOneTensor) {
  expectGradients(sample({9}) * 2.0,
                  {neg,  abs,  sign, floor, ceil,  trunc, round, exp,  exp2,    expm1,      sin,    cos,    tan,
                   atan, sinh, cosh, tanh,  asinh, erf,   erfc,  sinc, sigmoid, reciprocal, lgamma, digamma});
  expectGradients(fractions({9}), {log, log2, log10, log1p, sqrt, rsqrt, asin, acos, atanh, erfinv, logit});
  expectGradients(fractions({9}) + 1.0, {acosh});
}

TEST(TensorGradients, Activations) {
  expectGradients(
      sample({4, 6}) * 3.0,
      {relu, gelu, geluTanh, silu, mish, logSigmoid, hardsigmoid, hardswish,
       [](const Tensor& x) { return leakyRelu(x, 0.2); }, [](const Tensor& x) { return elu(x, 2, 3, 0.5); },
       [](const Tensor& x) { return softplus(x, 2, 5); }, [](const Tensor& x) { return hardtanh(x, -1, 2); },
       [](const Tensor& x) { return hardshrink(x, 1); }, [](const Tensor& x) { return softshrink(x, 1); },
       [](const Tensor& x) { return threshold(x, 1, 5); }, [](const Tensor& x) { return glu(x, 0); }});
}

TEST(TensorGradients, BroadcastFunctionsOfTwoTensors) {
  expectGradients(sample({3, 1}), sample({2, 1, 4}, 2),
                  {add, sub, mul, div, floorDivide, truncDivide, remainder, fmod, maximum, minimum, atan2, hypot,
                   logAddExp, copySign, prelu});
  expectGradients(fractions({3, 1}), fractions({4}, 2), {pow, xlogy});
}

TEST(TensorGradients, FunctionsOfThreeTensors) {
  const Tensors inputs{sample({5, 4}), sample({4}, 2), sample({5, 1}, 3)};
  EXPECT_TRUE(gradientsMatch([](const Tensors& in) { return clamp(in[0], in[1], in[2]); }, inputs));
  EXPECT_TRUE(gradientsMatch([](const Tensors& in) { return lerp(in[0], in[1], in[2]); }, inputs));
  EXPECT_TRUE(gradientsMatch([](const Tensors& in) { return where(relu(in[0]), in[1], in[2]); }, inputs));
}

TEST(TensorGradients, PowersOfANumber) {
  for (const double exponent : {0.0, 1.0, 2.0, 3.0, 0.5, -0.5, -1.0, -2.0, 1.7}) {
    EXPECT_TRUE(
        gradientsMatch([&](const Tensors& in) { return pow(in[0], Tensor::number(exponent)); }, {fractions({4})}));
  }
}

TEST(TensorGradients, Reductions) {
  const Tensor x = permute(sample({2, 3, 4}), {2, 0, 1});
  for (const Ints& axes : {Ints{}, Ints{1}, Ints{0, -1}}) {
    for (const auto f : {sum, mean, prod, amax, amin, logSumExp}) {
      EXPECT_TRUE(gradientsMatch([&](const Tensors& in) { return f(in[0], axes, false); }, {x}));
    }
    for (const auto f : {variance, standardDeviation}) {
      EXPECT_TRUE(gradientsMatch([&](const Tensors& in) { return f(in[0], axes, 1, true); }, {x}));
    }
    for (const double order : {1.0, 2.0, 3.5, -1.0, HUGE_VAL}) {
      EXPECT_TRUE(gradientsMatch([&](const Tensors& in) { return vectorNorm(in[0], order, axes); }, {x})) << order;
    }
  }
}

TEST(TensorGradients, ProductsAndRunningTotalsWithZeros) {
  const Tensor x = Tensor::fromValues({2, 0, 3, 0, 5, 0, 1, 2, -3}, {3, 3}, DType::Float64);
  for (const auto f : {cumSum, cumProd, logCumSumExp, difference}) {
    for (const int axis : {0, 1}) EXPECT_TRUE(gradientsMatch([&](const Tensors& in) { return f(in[0], axis); }, {x}));
  }
  EXPECT_TRUE(gradientsMatch([](const Tensors& in) { return prod(in[0], {1}); }, {x}));
}

TEST(TensorGradients, Rearrangements) {
  expectGradients(
      sample({2, 3, 4}),
      {[](const Tensor& x) { return reshape(moveAxis(x, 0, 2), {6, -1}); },
       [](const Tensor& x) { return contiguous(expand(select(x, 1, -1), {3, 2, 4})); },
       [](const Tensor& x) { return slice(x, 2, 1, 9, 2); }, [](const Tensor& x) { return flip(x, {0, 2}); },
       [](const Tensor& x) { return diagonal(x, 1, 1, 2); }, [](const Tensor& x) { return roll(x, 1, 2); },
       [](const Tensor& x) { return stack({x, x * x}, 1); }, [](const Tensor& x) { return tile(x, {2, 1}); },
       [](const Tensor& x) { return repeatInterleave(x, 0, Tensor::integer(2)); },
       [](const Tensor& x) { return slidingWindows(x, 2, 3, 1); }, [](const Tensor& x) { return lowerTriangle(x); },
       [](const Tensor& x) { return embedDiagonal(x, -1, 0, 2); }});
  for (const PadMode mode : {PadMode::Constant, PadMode::Reflect, PadMode::Replicate, PadMode::Circular}) {
    EXPECT_TRUE(
        gradientsMatch([&](const Tensors& in) { return pad(in[0], {{2, 1}, {-1, 3}}, mode); }, {sample({3, 4})}));
  }
}

TEST(TensorGradients, RepeatedIndices) {
  const Tensor indices = Tensor::fromInts({0, 2, 2, 0, 1, 2}, {2, 3});
  const Tensors inputs{sample({3, 3}), sample({2, 3}, 2)};
  const Selection places = Selection::alongAxis({3, 3}, 0, indices);
  EXPECT_TRUE(gradientsMatch([&](const Tensors& in) { return gather(in[0], 0, indices); }, inputs));
  EXPECT_TRUE(gradientsMatch([&](const Tensors& in) { return embedding(in[0], indices); }, inputs));
  EXPECT_TRUE(gradientsMatch([&](const Tensors& in) { return index(in[0], {indices, indices}); }, inputs));
  EXPECT_TRUE(gradientsMatch([&](const Tensors& in) { return putMean(in[0], places, in[1], false); }, inputs));
  for (const Combine combine : {Combine::Add, Combine::Multiply, Combine::Max, Combine::Min}) {
    for (const auto f : {put, putWithoutOwn}) {
      EXPECT_TRUE(gradientsMatch([&](const Tensors& in) { return f(in[0], places, in[1], combine); }, inputs));
    }
  }
}

TEST(TensorGradients, Assignments) {
  expectGradients(
      sample({3, 4}), sample({4}, 2),
      {[](const Tensor& x, const Tensor& y) { return indexPut(x, {Tensor::fromInts({2, 0}, {2})}, y); },
       [](const Tensor& x, const Tensor& y) { return maskedScatter(x, Tensor::fromInts({0, 1, 0, 0}, {4}), y); },
       [](const Tensor& x, const Tensor& y) { return assignStrided(x, {4}, {2}, 1, y); },
       [](const Tensor& x, const Tensor& y) {
         return assignToView(x, [](const Tensor& whole) { return slice(whole, 0, 1, 3); }, y);
       }});
}

}  // namespace
}  // namespace hookscope::ops
