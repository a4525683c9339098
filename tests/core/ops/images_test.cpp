#include "core/ops/convolution.h"
#include "core/ops/grid_sample.h"
#include "core/ops/patches.h"
#include "core/ops/pooling.h"
#include "core/ops/resize.h"
#include "tests/core/ops/network_checks.h"

namespace hookscope::ops::network {
namespace {

Tensor line(const std::vector<double>& values) { return floats(values, {1, 1, static_cast<int64_t>(values.size())}); }

/// The same values, strided channels-last.
Tensor channelsLast(const Tensor& x) {
  const Tensor moved = permute(x, {0, 2, 3, 1});
  return permute(reshape(reshape(moved, {-1}), moved.shape()), {0, 3, 1, 2});
}

TEST(Convolution, PadsEachSideByItself) {
  const Tensor result = convolution(line({1, 2, 3}), line({1, 10}), floats({100}, {1}), {.padAfter = {1}});
  EXPECT_THAT(result.toValues(), ElementsAre(121, 132, 103));
}

TEST(Convolution, SamePaddingPutsTheOddElementOnEitherSide) {
  const Window window = windowOf(line({1, 1}), {});
  EXPECT_THAT(window.paddedToSame({5}).padAfter, ElementsAre(1));
  EXPECT_THAT(window.paddedToSame({5}, true).padBefore, ElementsAre(1));
}

TEST(Convolution, TransposedSpreadsEachElement) {
  const Tensor result = transposedConvolution(line({1, 2}), line({1, 10, 100}), {}, {.stride = {2}}, {1});
  EXPECT_THAT(result.toValues(), ElementsAre(1, 10, 102, 20, 200, 0));
}

TEST(Convolution, KeepsAnInfinityWithinItsWindows) {
  const Tensor result = convolution(line({1, kInfinity, 1, 1, 1}), line({0, 1}), {}, {});
  EXPECT_THAT(result.toValues(), ElementsAre(kInfinity, IsNan(), 1, 1));
}

TEST(Convolution, AnswersChannelsLast) {
  EXPECT_TRUE(isChannelsLast(convolution(randomNormal({2, 3, 5, 5}, 1), randomNormal({4, 3, 2, 2}, 2), {}, {})));
}

TEST(Convolution, IsRightForEveryKindOfWindow) {
  const auto check = [](const Shape& input, const Shape& weight, const Window& window, int64_t groups) {
    SCOPED_TRACE(toString(weight));
    expectRightInBothPrecisions([&](const Tensors& in) { return convolution(in[0], in[1], in[2], window, groups); },
                                {sample(input), sample(weight, 2), sample({weight[0]}, 3)});
  };
  check({2, 3, 9}, {4, 3, 3}, {.stride = {2}, .padBefore = {2}, .padAfter = {1}}, 1);
  check({4, 6, 5}, {6, 2, 3, 2}, {.stride = {1, 2}, .dilation = {2, 1}, .padBefore = {1}, .padAfter = {1}}, 2);
  check({1, 8, 4, 4}, {8, 1, 3, 3}, {.padBefore = {1}, .padAfter = {1}}, 8);
  check({2, 128, 1, 3}, {2, 128, 2, 2}, {.padBefore = {1}}, 1);
  check({1, 3, 6, 5}, {16, 3, 1, 1}, {.stride = {2, 1}}, 1);
  check({1, 2, 3, 4, 3}, {2, 2, 2, 2, 2}, {}, 1);
  check({1, 2, 3, 3}, {3, 2, 1, 1}, {.padBefore = {2}, .padAfter = {2}}, 1);
}

TEST(Convolution, TransposedIsRightWithOutputPaddingBeyondTheStride) {
  for (const Window& window : {Window{.stride = {2}, .padBefore = {1}, .padAfter = {1}}, Window{.dilation = {2}}}) {
    expectRightInBothPrecisions(
        [&](const Tensors& in) { return transposedConvolution(in[0], in[1], in[2], window, {1, 0}, 2); },
        {sample({2, 4, 3, 3}), sample({4, 3, 3, 2}, 2), sample({6}, 3)});
  }
}

TEST(Convolution, NamesWhatDoesNotFit) {
  EXPECT_THAT([] { convolution(sample({1, 2, 5}), sample({4, 3, 2}), {}, {}); }, failsWith("needs 3 input channels"));
  EXPECT_THAT([] { convolution(line({1}), line({1, 2}), {}, {}); }, failsWith("does not fit"));
  EXPECT_THAT([] { convolution(line({1}), line({1}), {}, {.stride = {0}}); }, failsWith("stride [0]"));
  EXPECT_THAT([] { convolution(line({1}), line({1}), sample({2}), {}); }, failsWith("bias has shape [2]"));
}

TEST(MaxPool, TakesTheFirstOfEqualValuesAndAnyNan) {
  const Maxima maxima = maxPoolWithIndices(line({3, 3, kNotANumber, 9, 1}), {1, {{2}, {2}}, true});
  EXPECT_THAT(maxima.values.toValues(), ElementsAre(3, IsNan(), 1));
  EXPECT_THAT(maxima.indices.toInts(), ElementsAre(0, 2, 4));
  EXPECT_THAT(maxUnpool(line({7, 8, 9}), maxima.indices, {5}).toValues(), ElementsAre(7, 0, 8, 0, 9));
}

TEST(AveragePool, CountsPaddingButNotTheOverhang) {
  const Pooling pooling{1, {{3}, {2}, {}, {1}, {1}}, true};
  EXPECT_THAT(averagePool(line({3, 6, 9, 12}), pooling, true).toValues(), ElementsAre(3, 9, 6));
  EXPECT_THAT(averagePool(line({3, 6, 9, 12}), pooling, false).toValues(), ElementsAre(4.5, 9, 12));
}

TEST(Pooling, NamesWhatDoesNotFit) {
  EXPECT_THAT([] { maxPool(line({1, 2}), {1, {{2}, {}, {}, {2}}}); }, failsWith("smaller than its kernel"));
  EXPECT_THAT([] { maxPool(line({1, 2}), {1, {{3}}}); }, failsWith("does not fit"));
  EXPECT_THAT([] { adaptiveAveragePool(sample({4}), {2, 2}); }, failsWith("cannot be pooled over 2 axes"));
}

TEST(AdaptivePool, OverlapsWindowsThatDoNotDivide) {
  EXPECT_THAT(adaptiveAveragePool(line({1, 3, 7}), {2}).toValues(), ElementsAre(2, 5));
}

TEST(Pooling, HasTheSameValuesAndRightGradientsInEitherLayout) {
  const Pooling pooling{2, {{3}, {2}, {}, {1}, {1}}, true};
  const std::function<Tensor(const Tensor&)> pools[] = {
      [&](const Tensor& x) { return maxPool(x, pooling); },
      [&](const Tensor& x) { return averagePool(x, pooling, false); },
      [](const Tensor& x) { return adaptiveMaxPool(x, {3, 2}).values; }};
  const Tensor x = sample({2, 3, 4, 5});
  for (const auto& pool : pools) {
    EXPECT_EQ(pool(channelsLast(x)).toValues(), pool(x).toValues());
    expectRightInBothPrecisions([&](const Tensors& in) { return pool(in[0]) + pool(channelsLast(in[0])); }, {x});
  }
}

TEST(Resize, PlacesSamplesByTheAlignment) {
  const Tensor x = line({0, 12});
  EXPECT_THAT(resize(x, {4}, {Interpolation::Linear, Alignment::Centers}).toValues(), nearly({0, 3, 9, 12}));
  EXPECT_THAT(resize(x, {4}, {Interpolation::Linear, Alignment::Corners}).toValues(), nearly({0, 4, 8, 12}));
  EXPECT_THAT(resize(x, {3}, {Interpolation::Nearest, Alignment::Starts}).toValues(), ElementsAre(0, 0, 12));
  EXPECT_THAT(resize(x, {3}, {Interpolation::Nearest, Alignment::Centers}).toValues(), ElementsAre(0, 12, 12));
  EXPECT_THAT([&] { resize(x, {0}, {}); }, failsWith("no size may be 0"));
}

TEST(Resize, HasGradientsWithAndWithoutAntialiasing) {
  for (const bool antialias : {false, true}) {
    const Resizing resizing{Interpolation::Cubic, Alignment::Centers, antialias};
    expectRightInBothPrecisions([&](const Tensors& in) { return resize(in[0], {2, 7}, resizing); },
                                {sample({1, 2, 5, 3})});
  }
}

TEST(GridSample, ReadsOutsideAsAsked) {
  const auto read = [](Outside outside) {
    return gridSample(line({10, 20, 30}), floats({-0.5, 1.5}, {1, 2, 1}), Interpolation::Linear, outside, true);
  };
  EXPECT_THAT(read(Outside::Zeros).toValues(), nearly({15, 15}));
  EXPECT_THAT(read(Outside::Border).toValues(), nearly({15, 30}));
  EXPECT_THAT(read(Outside::Reflection).toValues(), nearly({15, 25}));
}

TEST(GridSample, HasGradientsForImageAndTransform) {
  const auto warp = [](const Tensors& in) {
    return gridSample(in[0], affineGrid(in[1], {1, 2, 2, 3}, false), Interpolation::Cubic, Outside::Reflection, false);
  };
  EXPECT_TRUE(gradientsMatch(warp, {sample({1, 2, 3, 3}), sample({1, 2, 3}, 2)}));
}

TEST(PixelShuffle, InterleavesChannelsAndIsUndoneInEitherOrder) {
  const Tensor x = positions({8, 1, 1});
  EXPECT_THAT(pixelShuffle(x, 2, BlockOrder::BlockFirst).toInts(), ElementsAre(0, 2, 4, 6, 1, 3, 5, 7));
  for (const BlockOrder order : {BlockOrder::ChannelFirst, BlockOrder::BlockFirst}) {
    EXPECT_EQ(pixelUnshuffle(pixelShuffle(x, 2, order), 2, order).toInts(), x.toInts());
  }
}

}  // namespace
}  // namespace hookscope::ops::network
