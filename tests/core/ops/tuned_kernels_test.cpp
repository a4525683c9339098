#include <random>

#include "core/ops/convolution.h"
#include "core/ops/matmul.h"
#include "core/ops/unary.h"
#include "tests/core/ops/network_checks.h"

/// oneDNN picks among many kernels by shape and processor. These tests draw shapes at random, and compare float32
/// with the plain loops of float64. `--gtest_shuffle --gtest_repeat=N` draws others.
namespace hookscope::ops::network {
namespace {

class TunedKernels : public ::testing::Test {
 protected:
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  int64_t oneOf(const Ints& values) { return values[random_() % values.size()]; }
  Tensor draw(const Shape& shape) { return sample(shape, random_()); }

  /// With one NaN, which must reach what it reaches in plain loops and nothing else.
  Tensor spoilt(const Tensor& x) {
    const Tensor place = Tensor::integer(between(0, x.count() - 1));
    return where(compare(positions(x.shape()), Comparison::Equal, place), Tensor::number(kNotANumber), x);
  }

  void expectAgreement(const TensorFunction& f, const Tensors& inputs) {
    expectFloat32Agrees(f, inputs);
    const Tensors faulty{spoilt(inputs[0]), inputs[1], inputs[2]};
    EXPECT_LT(relativeError(cast(f(inFloat32(faulty)), DType::Float64), f(faulty)), 1e-5) << "with a NaN";
  }

 private:
  std::mt19937_64 random_{GTEST_FLAG_GET(shuffle) ? ::testing::UnitTest::GetInstance()->random_seed() : 1U};
};

TEST_F(TunedKernels, ConvolveAsPlainLoopsDo) {
  for (int round = 0; round < 100; ++round) {
    const int axes = static_cast<int>(oneOf({1, 2, 2, 2, 3}));
    const int64_t groups = oneOf({1, 1, 1, 2, 3, 8, 12});
    const Ints widths = groups > 3 ? Ints{1, 1, 1, 2} : Ints{1, 3, 5, 8, 12, 16, 25, 40};
    Shape weight{groups * oneOf(widths), oneOf(widths)};
    const bool isTransposed = between(0, 3) == 0;
    const bool isPointwise = between(0, 3) == 0;
    Shape input{between(1, 2), isTransposed ? weight[0] : groups * weight[1]};
    Window window;
    for (int axis = 0; axis < axes; ++axis) {
      weight.push_back(isPointwise ? 1 : between(1, 9 - 2 * axes));
      window.stride.push_back(oneOf({1, 1, 2, 3}));
      window.dilation.push_back(oneOf({1, 1, 1, 2, 3}));
      const int64_t reach = (weight.back() - 1) * window.dilation.back() + 1;
      window.padBefore.push_back(between(0, reach - 1));
      window.padAfter.push_back(between(0, 1) == 0 ? window.padBefore.back() : between(0, reach - 1));
      const int64_t slack = reach - window.padBefore.back() - window.padAfter.back();
      input.push_back(std::max<int64_t>(isTransposed ? 1 - slack : slack, 0) + between(1, 20 / (axes * axes) + 2));
    }
    SCOPED_TRACE(fmt::format("input {}, weight {}, stride {}, dilation {}, padding {} {}, groups {}, transposed {}",
                             toString(input), toString(weight), toString(window.stride), toString(window.dilation),
                             toString(window.padBefore), toString(window.padAfter), groups, isTransposed));
    const auto convolve = [&](const Tensors& in) {
      return isTransposed ? transposedConvolution(in[0], in[1], in[2], window, {}, groups)
                          : convolution(in[0], in[1], in[2], window, groups);
    };
    expectAgreement(convolve, {draw(input), draw(weight), draw({isTransposed ? groups * weight[1] : weight[0]})});
  }
}

TEST_F(TunedKernels, MultiplyByPackedWeightsAsPlainLoopsDo) {
  for (int round = 0; round < 60; ++round) {
    const int64_t depth = between(1, oneOf({9, 300}));
    const int64_t columns = between(1, oneOf({9, 150}));
    const Shape input{between(1, 40), depth};
    const bool isTransposed = between(0, 1) == 0;
    const Shape weight = isTransposed ? Shape{columns, depth} : Shape{depth, columns};
    SCOPED_TRACE(fmt::format("input {}, weight {}", toString(input), toString(weight)));
    const auto multiply = [&](const Tensors& in) {
      in[1].storage()->markAsWeight();
      return isTransposed ? linear(in[0], in[1], in[2]) : matmulAdd(in[0], in[1], in[2]);
    };
    expectAgreement(multiply, {draw(input), draw(weight), draw({columns})});
  }
}

TEST_F(TunedKernels, MultiplyByAHugeWeightInBands) {
  const Tensor weight = sin(cast(positions({66'001, 256}), DType::Float32));
  const Tensors rest = inFloat32({draw({5, 256}), draw({66'001})});
  const Tensor whole = linear(rest[0], weight, rest[1]);
  weight.storage()->markAsWeight();
  EXPECT_LT(relativeError(linear(rest[0], weight, rest[1]), whole), 1e-5);
}

}  // namespace
}  // namespace hookscope::ops::network
