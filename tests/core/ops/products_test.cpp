#include "core/base/cache.h"
#include "core/base/memory.h"
#include "core/ops/einsum.h"
#include "core/ops/matmul.h"
#include "tests/core/ops/network_checks.h"

namespace hookscope::ops::network {
namespace {

TEST(Matmul, MultipliesMatricesAndVectors) {
  const Tensor matrix = floats({1, 2, 3, 4}, {2, 2});
  const Tensor vector = floats({1, 10}, {2});
  EXPECT_THAT(matmul(matrix, matrix).toValues(), ElementsAre(7, 10, 15, 22));
  EXPECT_THAT(matmul(matrix, vector).toValues(), ElementsAre(21, 43));
  EXPECT_THAT(matmul(vector, matrix).toValues(), ElementsAre(31, 42));
  EXPECT_EQ(matmul(vector, vector).shape(), Shape{});
}

TEST(Matmul, KeepsAllBitsOfIntegers) {
  const Tensor large = Tensor::fromInts({(int64_t{1} << 60) + 1, -1}, {2});
  EXPECT_THAT(matmul(large, Tensor::fromInts({2, 1}, {2})).toInts(), ElementsAre((int64_t{1} << 61) + 1));
}

TEST(Matmul, OverNoColumnsIsTheAddend) {
  const Tensor result = matmulAdd(floats({}, {2, 0}), floats({}, {0, 2}), floats({5, 6}, {2}));
  EXPECT_THAT(result.toValues(), ElementsAre(5, 6, 5, 6));
}

TEST(Matmul, ShowsZeroTimesInfinityAndKeepsDenormals) {
  EXPECT_THAT(matmul(floats({0, 1}, {1, 2}), floats({kInfinity, 1}, {2, 1})).item(), IsNan());
  EXPECT_EQ(matmul(floats({0x1p-100}, {1, 1}), floats({0x1p-40}, {1, 1})).item(), 0x1p-140);
}

TEST(Matmul, IgnoresAnAddendWithABetaOfZero) {
  const Tensor two = floats({2}, {1, 1});
  EXPECT_EQ(matmulAdd(two, two, floats({kNotANumber}, {1}), 3, 0).item(), 12);
}

TEST(Matmul, NamesShapesThatDoNotFit) {
  EXPECT_THAT([] { matmul(sample({2, 3}), sample({4, 5})); }, failsWith("[2, 3] and [4, 5]"));
  EXPECT_THAT([] { matmul(sample({2}), positions({2})); }, failsWith("float64 and int64"));
  EXPECT_THAT([] { linear(sample({2, 3}), sample({5, 4}), {}); }, failsWith("weight of shape [5, 4]"));
}

TEST(Matmul, BroadcastsBatchesOfAnyStrides) {
  const auto plain = [](const Tensors& in) { return matmul(in[0], in[1]); };
  expectRightInBothPrecisions(plain, {sample({2, 1, 3, 4}), sample({3, 4, 2}, 2)});
  expectRightInBothPrecisions(plain, {sample({3, 1}), sample({2, 1, 4}, 2)});
  const auto heads = [](const Tensors& in) { return matmul(transpose(in[0], 1, 2), permute(in[1], {0, 2, 3, 1})); };
  expectRightInBothPrecisions(heads, {sample({2, 3, 2, 4}), sample({2, 5, 2, 4}, 2)});
  const auto gaps = [](const Tensors& in) { return matmul(slice(in[0], 1, 0, 6, 2), expand(in[1], {3, 4})); };
  expectRightInBothPrecisions(gaps, {sample({2, 6}), sample({1, 4}, 2)});
}

TEST(Linear, HasGradientsForInputWeightAndBias) {
  expectRightInBothPrecisions([](const Tensors& in) { return linear(in[0], in[1], in[2]); },
                              {sample({2, 3, 4}), sample({5, 4}, 2), sample({5}, 3)});
}

TEST(Linear, KeepsAPackedWeightOnlyWhileTheWeightLivesAndWorksWithoutIt) {
  const size_t before = Cache::shared().usedBytes();
  {
    const Tensor x = randomNormal({9, 21}, 1);
    const Tensor weight = randomNormal({13, 21}, 2);
    const Tensor bias = randomNormal({13}, 3);
    const Tensor unpacked = linear(x, weight, bias);
    weight.storage()->markAsWeight();
    Cache::shared().setBudget(0);
    const Tensor missed = linear(x, weight, bias);
    Cache::shared().setBudget(memoryBudget() / 4);
    EXPECT_LT(relativeError(missed, unpacked), 1e-6);
    for (int call = 0; call < 2; ++call) EXPECT_EQ(linear(x, weight, bias).toValues(), missed.toValues());
    EXPECT_GE(Cache::shared().usedBytes(), weight.count() * sizeof(float));
  }
  EXPECT_LE(Cache::shared().usedBytes(), before);
}

TEST(Linear, TellsViewsOfOneWeightApart) {
  const Tensor weight = floats({1, 2, 3, 4, 5, 6, 7, 8}, {4, 2});
  weight.storage()->markAsWeight();
  const Tensor x = expand(floats({1, 0}, {1, 2}), {8, 2});
  const auto firstRow = [&](const Tensor& part) { return select(linear(x, part, {}), 0, 0).toValues(); };
  EXPECT_THAT(firstRow(slice(weight, 0, 0, 2)), ElementsAre(1, 3));
  EXPECT_THAT(firstRow(slice(weight, 0, 2, 4)), ElementsAre(5, 7));
  EXPECT_THAT(firstRow(transpose(slice(weight, 0, 2, 4), 0, 1)), ElementsAre(5, 6));
}

TEST(Einsum, TakesTracesTransposesAndProducts) {
  const Tensor matrix = floats({1, 2, 3, 4}, {2, 2});
  EXPECT_EQ(einsum("ii", {matrix}).item(), 5);
  EXPECT_THAT(einsum("ji", {matrix}).toValues(), ElementsAre(1, 3, 2, 4));
  EXPECT_THAT(einsum("...j, jk -> k...", {matrix, matrix}).toValues(), ElementsAre(7, 15, 10, 22));
  EXPECT_EQ(tensordot(matrix, matrix, {0, 1}, {1, 0}).item(), 29);
}

TEST(Einsum, HasGradientsOverThreeOperands) {
  expectRightInBothPrecisions([](const Tensors& in) { return einsum("bii,bij,jk->kb", in); },
                              {sample({2, 3, 3}), sample({1, 3, 4}, 2), sample({4, 2}, 3)});
}

TEST(Einsum, NamesWhatIsWrongWithAnEquation) {
  EXPECT_THAT([] { einsum("ij,jk", {sample({2, 2})}); }, failsWith("is for 2 tensors"));
  EXPECT_THAT([] { einsum("ijk", {sample({2, 2})}); }, failsWith("do not fit shape [2, 2]"));
  EXPECT_THAT([] { einsum("ij->k", {sample({2, 2})}); }, failsWith("subscript k"));
  EXPECT_THAT([] { einsum("i,i", {sample({2}), sample({3})}); }, failsWith("size 2 in one and 3"));
}

}  // namespace
}  // namespace hookscope::ops::network
