#include "core/ops/dropout.h"
#include "core/ops/loss.h"
#include "core/ops/normalization.h"
#include "core/ops/softmax.h"
#include "tests/core/ops/network_checks.h"
#include "tests/support/gradients_of.h"

namespace hookscope::ops::network {
namespace {

using ::testing::AnyOf;
using ::testing::Each;

TEST(Softmax, SurvivesLargeValues) {
  EXPECT_THAT(softmax(floats({1e30, 1e30, 0}, {3}), 0).toValues(), ElementsAre(0.5, 0.5, 0));
  EXPECT_THAT(logSoftmax(floats({1000, 0}, {2}), 0).toValues(), ElementsAre(0, -1000));
}

TEST(Softmax, OfAFullyMaskedRowIsNanUnlessSafe) {
  const Tensor masked = full({20}, -kInfinity, DType::Float32);
  EXPECT_THAT(softmax(masked, 0).toValues(), Each(IsNan()));
  EXPECT_THAT(safeSoftmax(masked, 0).toValues(), Each(0));
  for (const double fault : {kNotANumber, kInfinity}) {
    EXPECT_THAT(safeSoftmax(concat({masked, floats({fault}, {1})}, 0), 0).toValues(), Each(IsNan()));
  }
}

TEST(Softmax, HasGradientsAlongAnyAxis) {
  expectRightInBothPrecisions([](const Tensors& in) { return softmax(in[0], 0) + logSoftmax(in[0], -1); },
                              {sample({3, 19})});
}

TEST(LayerNorm, StandardizesScalesAndShifts) {
  const Normalized result = layerNorm(floats({1, 5}, {1, 2}), {2}, floats({2, 3}, {2}), floats({10, 20}, {2}), 0);
  EXPECT_THAT(result.values.toValues(), ElementsAre(8, 23));
  EXPECT_EQ(result.mean.item(), 3);
  EXPECT_EQ(result.inverseStd.item(), 0.5);
}

TEST(LayerNorm, LosesNothingToALargeMean) {
  EXPECT_THAT(layerNorm(full({77}, 1234.567, DType::Float32), {77}, {}, {}, 1e-12).values.toValues(), Each(0));
  EXPECT_THAT(layerNorm(floats({1e6 - 1, 1e6 + 1}, {2}), {2}, {}, {}, 0).values.toValues(), ElementsAre(-1, 1));
}

TEST(LayerNorm, SpreadsAnInfinityOverItsRowOnly) {
  EXPECT_THAT(layerNorm(floats({kInfinity, 0, 0, 2}, {2, 2}), {2}, {}, {}, 0).values.toValues(),
              ElementsAre(IsNan(), IsNan(), -1, 1));
}

TEST(Norms, AnswerInTheDTypeOfTheInput) {
  const Tensor x = cast(sample({2, 3, 3}), DType::BFloat16);
  const Tensor ones = full({3}, 1, DType::Float32);
  EXPECT_EQ(layerNorm(x, {3}, ones, ones, 1e-5).values.dtype(), DType::BFloat16);
  EXPECT_EQ(rmsNorm(x, {3}, ones, 1e-5).values.dtype(), DType::BFloat16);
  EXPECT_EQ(groupNorm(x, 3, ones, ones, 1e-5).values.dtype(), DType::BFloat16);
  EXPECT_EQ(batchNorm(x, ones, ones, 1e-5).values.dtype(), DType::BFloat16);
  EXPECT_EQ(batchNormWith(x, ones, ones, ones, ones, 1e-5).dtype(), DType::BFloat16);
}

TEST(Norms, HaveGradientsForInputWeightAndBias) {
  const Tensor stored = abs(sample({4}, 5));
  const TensorFunction norms[] = {
      [](const Tensors& in) { return layerNorm(in[0], {4}, in[1], in[2], 1e-3).values; },
      [](const Tensors& in) { return rmsNorm(in[0], {4}, in[1], 1e-3).values + in[2]; },
      [](const Tensors& in) { return groupNorm(in[0], 2, in[1], in[2], 1e-3).values; },
      [](const Tensors& in) { return batchNorm(in[0], in[1], in[2], 1e-3).values; },
      [&](const Tensors& in) { return batchNormWith(in[0], stored, stored, in[1], in[2], 1e-3); }};
  for (const auto& norm : norms) expectRightInBothPrecisions(norm, {sample({2, 4, 4}), sample({4}, 2), sample({4}, 3)});
}

TEST(Norms, NameWhatDoesNotFit) {
  EXPECT_THAT([] { layerNorm(sample({2, 3}), {4}, {}, {}, 0); }, failsWith("normalized shape [4]"));
  EXPECT_THAT([] { groupNorm(sample({2, 3}), 2, {}, {}, 0); }, failsWith("2 groups"));
  EXPECT_THAT([] { batchNorm(sample({2, 3}), sample({2}), {}, 0); }, failsWith("needs 3 values"));
}

TEST(Dropout, DropsItsShareAndRepeatsWithItsSeed) {
  const Tensor ones = full({10000}, 1, DType::Float32);
  const Tensor dropped = dropout(ones, 0.75, 1);
  EXPECT_THAT(dropped.toValues(), Each(AnyOf(0, 4)));
  EXPECT_NEAR(mean(dropped).item(), 1, 0.07);  // Four standard deviations.
  EXPECT_EQ(dropout(ones, 0.75, 1).toValues(), dropped.toValues());
  EXPECT_NE(dropout(ones, 0.75, 2).toValues(), dropped.toValues());
  const auto drop = [](const Tensors& in) { return dropout(in[0], 0.75, 1); };
  EXPECT_EQ(gradientsOf(drop, {ones}, ones)[0].toValues(), dropped.toValues());
}

TEST(Dropout, OfChannelsDropsThemWhole) {
  const Tensor dropped = dropout(full({4, 8, 5}, 1, DType::Float32), 0.5, 1, DropUnit::Channel);
  EXPECT_THAT(sum(dropped, {2}).toValues(), Each(AnyOf(0, 10)));
}

TEST(Dropout, ForSeluKeepsMeanAndVariance) {
  const Statistics statistics = statisticsOf(alphaDropout(sample({40000}), 0.3, 2));
  EXPECT_NEAR(statistics.mean, 0, 0.02);
  EXPECT_NEAR(statistics.std, 1, 0.02);
}

TEST(Dropout, AtTheEndsOfItsRange) {
  const Tensor x = floats({3, kInfinity}, {2});
  EXPECT_TRUE(dropout(x, 0, 1).isSameAs(x));
  EXPECT_THAT(dropout(x, 1, 1).toValues(), ElementsAre(0, IsNan()));
  EXPECT_THAT([&] { dropout(x, 1.5, 1); }, failsWith("between 0 and 1"));
}

TEST(ClassLoss, AveragesByTheWeightsOfTheTargetsThatCount) {
  const Tensor scores = floats({-1, -2, -3, -5, kNotANumber, kNotANumber}, {3, 2});
  const WeightedLoss result = negativeLogLikelihood(scores, Tensor::fromInts({0, 1, -100}, {3}), {floats({1, 3}, {2})});
  EXPECT_EQ(result.loss.item(), (1 + 3 * 5) / 4);
  EXPECT_EQ(result.totalWeight.item(), 4);
}

TEST(ClassLoss, OfOnlyIgnoredTargetsIsNanWithZeroGradients) {
  const auto loss = [](const Tensors& in) { return crossEntropy(in[0], Tensor::fromInts({-100}, {1}), {}); };
  EXPECT_THAT(loss({sample({1, 3})}).item(), IsNan());
  EXPECT_THAT(gradientsOf(loss, {sample({1, 3})}, sample({}))[0].toValues(), Each(0));
}

TEST(ClassLoss, NamesATargetOutOfRange) {
  EXPECT_THAT([] { crossEntropy(sample({1, 3}), Tensor::fromInts({-1}, {1}), {}); }, failsWith("target -1"));
  EXPECT_THAT([] { crossEntropy(sample({2, 3}), positions({3}), {}); }, failsWith("targets of shape [2]"));
}

TEST(BinaryCrossEntropy, StaysFiniteWhenCertainAndWrong) {
  EXPECT_EQ(binaryCrossEntropy(floats({0}, {}), floats({1}, {}), {}).item(), 100);
  EXPECT_EQ(binaryCrossEntropyWithLogits(floats({-1000}, {}), floats({1}, {}), {}, {}).item(), 1000);
  EXPECT_THAT([] { binaryCrossEntropy(floats({2}, {}), floats({1}, {}), {}); }, failsWith("between 0 and 1, not 2"));
}

TEST(Losses, HaveGradientsForInputAndTarget) {
  const Tensor weight = abs(sample({3}, 5));
  const TensorFunction losses[] = {
      [&](const Tensors& in) { return crossEntropy(in[0], Tensor::fromInts({2, 0}, {2}), {weight}, 0.1); },
      [&](const Tensors& in) { return crossEntropy(in[0], in[1], {weight, Reduction::None}, 0.1); },
      [](const Tensors& in) { return huberLoss(in[0], in[1], 0.7) + smoothL1Loss(in[0], in[1], 0.4); },
      [&](const Tensors& in) { return binaryCrossEntropy(sigmoid(in[0]), in[1], weight); },
      [&](const Tensors& in) { return binaryCrossEntropyWithLogits(in[0], in[1], weight, weight); },
      [](const Tensors& in) { return klDivergence(in[0], in[1], false); }};
  for (const auto& loss : losses) EXPECT_TRUE(gradientsMatch(loss, {sample({2, 3}), sigmoid(sample({2, 3}, 2))}));
}

}  // namespace
}  // namespace hookscope::ops::network
