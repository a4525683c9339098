#include <gmock/gmock.h>

#include <cmath>

#include "core/ops/activations.h"
#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/padding.h"
#include "core/ops/rearrange.h"
#include "core/ops/reduce.h"
#include "core/ops/sorting.h"
#include "tests/core/ops/network_checks.h"
#include "tests/support/gradients_of.h"

namespace hookscope::ops {
namespace {

using network::failsWith;
using ::testing::ElementsAre;

Tensor row(const std::vector<double>& values, DType dtype = DType::Float32) {
  return Tensor::fromValues(values, {static_cast<int64_t>(values.size())}, dtype);
}

Tensor ids(const Ints& values) { return Tensor::fromInts(values, {static_cast<int64_t>(values.size())}); }

std::vector<double> gradientOfSum(const std::function<Tensor(const Tensor&)>& f, const Tensor& x) {
  return gradientsOf([&](const Tensors& in) { return sum(f(in[0])); }, {x}, full({}, 1, x.dtype()))[0].toValues();
}

TEST(Promotion, NumbersAndZeroDimTensorsWidenOnlyTheKind) {
  const Tensor half = row({1}, DType::Float16);
  EXPECT_EQ((half * 0.1).dtype(), DType::Float16);
  EXPECT_EQ((half * zeros({}, DType::Float64)).dtype(), DType::Float16);
  EXPECT_EQ((half * row({1}, DType::BFloat16)).dtype(), DType::Float32);
  EXPECT_EQ((ids({1}) * 0.5).dtype(), DType::Float32);
  EXPECT_EQ((row({1}, DType::Bool) + Tensor::integer(1)).dtype(), DType::Int64);
}

TEST(Promotion, NumbersGiveExactNumbers) {
  const Tensor third = Tensor::integer(1) / Tensor::integer(3);
  EXPECT_TRUE(third.isNumber());
  EXPECT_EQ(third.item(), 1 / 3.0);
  EXPECT_EQ((Tensor::integer(int64_t{1} << 60) + Tensor::integer(1)).integerAt(0), (int64_t{1} << 60) + 1);
}

TEST(Elementwise, OnlyACastRoundsToSixteenBits) {
  EXPECT_EQ((row({2048}, DType::Float16) + 1.0).item(), 2049);
  EXPECT_EQ(cast(row({2049}), DType::Float16).item(), 2048);
}

TEST(Elementwise, DivisionRoundsAsPythonOrAsC) {
  EXPECT_THAT(floorDivide(ids({7, -7}), ids({2})).toInts(), ElementsAre(3, -4));
  EXPECT_THAT(truncDivide(ids({7, -7}), ids({2})).toInts(), ElementsAre(3, -3));
  EXPECT_THAT(remainder(row({7, -7}), row({-2})).toValues(), ElementsAre(-1, -1));
  EXPECT_EQ(floorDivide(Tensor::number(1), Tensor::number(0.1)).item(), 9);
  EXPECT_THAT([] { remainder(ids({1}), ids({0})); }, failsWith("an integer is divided by zero"));
}

TEST(Elementwise, AChannelsLastImageStaysSo) {
  const Tensor image = permute(zeros({2, 4, 5, 3}, DType::Float32), {0, 3, 1, 2});
  EXPECT_EQ(relu(zeros({3, 1, 1}, DType::Float32) + image).strides(), image.strides());
  EXPECT_EQ(concat({image, image}, 1).strides()[1], 1);
  EXPECT_EQ(pad(image, {{1, 1}, {1, 1}}).strides()[1], 1);
}

TEST(Subgradients, FollowPyTorchAtTiesAndKinks) {
  const Tensor one = Tensor::number(1);
  EXPECT_THAT(gradientOfSum([](const Tensor& x) { return amax(x); }, row({3, 1, 3})), ElementsAre(0.5, 0, 0.5));
  EXPECT_THAT(gradientOfSum([&](const Tensor& x) { return maximum(x, one); }, row({0, 1, 2})), ElementsAre(0, 0.5, 1));
  EXPECT_THAT(gradientOfSum([&](const Tensor& x) { return clamp(x, one, {}); }, row({0, 1, 2})), ElementsAre(0, 1, 1));
  EXPECT_THAT(gradientOfSum(relu, row({-1, 0, 1})), ElementsAre(0, 0, 1));
  EXPECT_THAT(gradientOfSum(sigmoid, row({-1e4, 1e4})), ElementsAre(0, 0));
  EXPECT_THAT(gradientOfSum([](const Tensor& x) { return vectorNorm(x, 2); }, row({0, 0})), ElementsAre(0, 0));
}

TEST(Reduce, EachSetOfAxesSumsItsOwnElementsInAnyLayout) {
  for (const Tensor& x :
       {positions({2, 3, 4}), permute(permute(positions({2, 3, 4}), {2, 0, 1}).contiguous(), {1, 2, 0})}) {
    EXPECT_THAT(sum(x, {0, 1}).toInts(), ElementsAre(60, 66, 72, 78));
    EXPECT_THAT(sum(x, {0, 2}).toInts(), ElementsAre(60, 92, 124));
    EXPECT_THAT(sum(x, {1}).toInts(), ElementsAre(12, 15, 18, 21, 48, 51, 54, 57));
    EXPECT_THAT(amax(x, {-1}).toInts(), ElementsAre(3, 7, 11, 15, 19, 23));
  }
}

TEST(Reduce, LongSumsDoNotDrift) { EXPECT_EQ(mean(full({1 << 20}, 0.1, DType::Float32)).item(), 0.1F); }

TEST(Reduce, NanWinsAnExtreme) {
  EXPECT_TRUE(std::isnan(amin(row({1, NAN, 0})).item()));
  EXPECT_EQ(argMax(row({1, NAN, 5, NAN}), 0).item(), 1);
}

TEST(Layout, ReshapeCopiesOnlyWhenItMust) {
  const Tensor x = transpose(positions({2, 3, 4}), 0, 1);
  EXPECT_EQ(reshape(x, {3, 1, 2, 2, 2}).storage(), x.storage());
  EXPECT_EQ(reshape(x, {3, 1, 2, 2, 2}).toInts(), x.toInts());
  EXPECT_EQ(reshape(x, {6, 4}).toInts(), x.toInts());
}

TEST(Layout, SlicesAreThoseOfPython) {
  EXPECT_THAT(slice(positions({5}), 0, -4, INT64_MAX, 2).toInts(), ElementsAre(1, 3));
  EXPECT_THAT(slice(positions({5}), 0, 9, INT64_MIN, -2).toInts(), ElementsAre(4, 2, 0));
  EXPECT_THAT(slice(positions({5}), 0, 3, 1).toInts(), ElementsAre());
}

TEST(Padding, EachModeContinuesTheRowItsOwnWay) {
  const auto padded = [](PadMode mode) { return pad(ids({1, 2, 3}), {{2, 1}}, mode).toInts(); };
  EXPECT_THAT(padded(PadMode::Constant), ElementsAre(0, 0, 1, 2, 3, 0));
  EXPECT_THAT(padded(PadMode::Reflect), ElementsAre(3, 2, 1, 2, 3, 2));
  EXPECT_THAT(padded(PadMode::Replicate), ElementsAre(1, 1, 1, 2, 3, 3));
  EXPECT_THAT(padded(PadMode::Circular), ElementsAre(2, 3, 1, 2, 3, 1));
}

TEST(Indexing, IndicesApartPutTheirAxesFirst) {
  const Tensor x = positions({2, 3, 4});
  EXPECT_THAT(index(x, {ids({1}), {}, ids({0, -1})}).toInts(), ElementsAre(12, 16, 20, 15, 19, 23));
  EXPECT_THAT(index(x, {{}, ids({1}), ids({0, -1})}).toInts(), ElementsAre(4, 7, 16, 19));
  EXPECT_THAT(index(x, {Tensor::boolean(false)}).shape(), ElementsAre(0, 2, 3, 4));
}

TEST(Indexing, ThePaddingRowGetsNoGradient) {
  EXPECT_THAT(gradientOfSum([](const Tensor& table) { return embedding(table, ids({0, 2, 2, 1}), 1); },
                            zeros({3, 1}, DType::Float32)),
              ElementsAre(1, 0, 2));
}

TEST(TensorOpErrors, NameTheShapesAndTheIndex) {
  const Tensor x = zeros({2, 3}, DType::Float32);
  EXPECT_THAT([&] { add(x, row({1, 2})); }, failsWith("shapes [2, 3] and [2] do not broadcast"));
  EXPECT_THAT([&] { reshape(x, {4, -1}); }, failsWith("shape [2, 3] cannot become [4, -1]"));
  EXPECT_THAT([&] { permute(x, {0, 0}); }, failsWith("[0, 0] is no order of the axes of shape [2, 3]"));
  EXPECT_THAT([&] { concat({x, row({1})}, 0); }, failsWith("shapes [2, 3] and [1] cannot be joined along axis 0"));
  EXPECT_THAT([&] { indexSelect(x, 1, ids({3})); }, failsWith("index 3 is out of range for axis 1 of size 3"));
  EXPECT_THAT([&] { embedding(x, ids({0, -1})); }, failsWith("id -1 is out of range for an embedding table of 2 rows"));
  EXPECT_THAT([&] { gather(x, 0, positions({1, 4})); },
              failsWith("indices of shape [1, 4] do not fit shape [2, 3] along axis 0"));
  EXPECT_THAT([&] { asStrided(select(x, 0, 0), {4}, {1}, 0); }, failsWith("outside its 3 elements"));
}

TEST(Random, ASeedFixesTheNumbers) {
  const Tensor x = randomNormal({40000}, 7);
  EXPECT_EQ(x.at(3), randomNormal({4}, 7).at(3));
  EXPECT_NE(x.at(3), randomNormal({4}, 8).at(3));
  EXPECT_NEAR(mean(x).item(), 0, 0.02);
  EXPECT_NEAR(standardDeviation(x, {}, 0).item(), 1, 0.02);
  EXPECT_LT(amax(cast(randomUniform({40000}, 7, DType::BFloat16), DType::Float32)).item(), 1 - 0x1p-9);
}

}  // namespace
}  // namespace hookscope::ops
