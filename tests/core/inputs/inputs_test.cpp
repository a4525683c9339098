#include "core/inputs/inputs.h"

#include <gmock/gmock.h>

#include "core/formats/arrays.h"
#include "core/tensor/statistics.h"
#include "tests/core/inputs/small_models.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using Source = InputSpec::Source;

Dimension length() { return {.size = 3, .symbol = "length", .least = 2, .most = 8}; }

Model textModel() {
  Model model = modelTaking({input("input_ids", DType::Int64, {batch(), length()}),
                             input("attention_mask", DType::Int64, {batch(), length()})});
  model.exampleInputs = {{"input_ids", Tensor::fromInts({5, 9, 7}, {1, 3})},
                         {"attention_mask", Tensor::fromInts({1, 1, 0}, {1, 3})}};
  return model;
}

InputSpec values(std::string name, const std::vector<double>& numbers, Shape shape) {
  return {.name = std::move(name), .values = Tensor::fromValues(numbers, std::move(shape), DType::Float64)};
}

Tensor resolveOne(DType dtype, std::vector<Dimension> shape, const InputSpec& spec) {
  return resolveInputs(modelTaking({input("x", dtype, std::move(shape))}), {spec}).at(0);
}

TEST(Inputs, ConvertToTheModelsDtype) {
  const Tensor ids = resolveInputs(textModel(), {values("input_ids", {4, 2}, {1, 2})})[0];
  EXPECT_EQ(ids.dtype(), DType::Int64);
  EXPECT_THAT(ids.toInts(), ElementsAre(4, 2));
  EXPECT_EQ(resolveOne(DType::Float16, {}, values("x", {2049}, {})).item(), 2048);
}

TEST(Inputs, LossyConversionNamesTheValue) {
  const auto errorFor = [](DType dtype, double value) {
    return errorText([&] { resolveOne(dtype, {fixed(2)}, values("x", {0, value}, {2})); });
  };
  EXPECT_EQ(errorFor(DType::Int64, 1.5), "input \"x\": the model takes int64, but 1.5 at [1] is not a whole number");
  EXPECT_THAT(errorFor(DType::Int64, 0x1p63), HasSubstr("outside"));
  EXPECT_THAT(errorFor(DType::UInt8, -1), HasSubstr("outside 0 to 255"));
  EXPECT_THAT(errorFor(DType::Bool, 2), HasSubstr("outside 0 to 1"));
  EXPECT_THAT(errorFor(DType::Float16, 1e6), HasSubstr("65504"));
}

TEST(Inputs, ShapesAreCheckedAgainstSizesBoundsAndEachOther) {
  EXPECT_THAT(errorText([] { resolveOne(DType::Float32, {batch(), fixed(3)}, values("x", {1, 2}, {1, 2})); }),
              HasSubstr("shape [1, 2] does not fit the model's [batch, 3]: axis 1 must be 3, not 2"));
  EXPECT_THAT(errorOf(textModel(), {values("input_ids", {1}, {1, 1})}), HasSubstr("from 2 to 8, not 1"));
  EXPECT_THAT(errorOf(textModel(), {values("input_ids", {1, 2}, {1, 2}), values("attention_mask", {1, 1, 1}, {1, 3})}),
              HasSubstr("axis 1 is 3, but must equal axis 1 of \"input_ids\", which is 2"));
}

TEST(Inputs, FlatListIsOneSample) {
  EXPECT_THAT(resolveInputs(textModel(), {values("input_ids", {1, 2}, {2})})[0].shape(), ElementsAre(1, 2));
  EXPECT_THAT(resolveOne(DType::Float32, {batch(), fixed(2), fixed(2)}, values("x", {1, 2, 3, 4}, {4})).shape(),
              ElementsAre(1, 2, 2));
}

TEST(Inputs, TransposedArrayIsNotReshapedToFit) {
  EXPECT_THROW(resolveOne(DType::Float32, {fixed(2), fixed(3)}, values("x", {1, 2, 3, 4, 5, 6}, {3, 2})), Error);
}

TEST(Inputs, TableFitsWhereItsMeaningIsPlain) {
  const ScratchFolder folder;
  const auto shapeOf = [&](const char* text, std::vector<Dimension> declared) {
    const InputSpec spec{.name = "x", .source = Source::File, .path = folder.write("x.csv", text)};
    return resolveOne(DType::Float32, std::move(declared), spec).shape();
  };
  EXPECT_THAT(shapeOf("1\n2\n3", {length()}), ElementsAre(3));
  EXPECT_THAT(shapeOf("1\n2\n3", {batch(), fixed(3)}), ElementsAre(1, 3));
  EXPECT_THAT(shapeOf("1,2,3,4\n5,6,7,8", {batch(), fixed(2), fixed(2)}), ElementsAre(2, 2, 2));
  EXPECT_THAT(shapeOf("1,2,3\n4,5,6", {batch(), length(), fixed(3)}), ElementsAre(1, 2, 3));
}

TEST(Inputs, OverwritingTheFileDoesNotChangeThem) {
  const ScratchFolder folder;
  writeArrays(folder / "x.npy", {{"", [] { return Tensor::fromValues({1, 2}, {2}); }}});
  const Tensor x =
      resolveOne(DType::Float32, {fixed(2)}, {.name = "x", .source = Source::File, .path = folder / "x.npy"});
  folder.write("x.npy", "");
  EXPECT_THAT(x.toValues(), ElementsAre(1, 2));
}

TEST(Inputs, UnknownNameGetsItsPlaceAndASuggestion) {
  InputSpec spec = values("input_id", {1}, {1});
  spec.place = {.file = "s.toml", .line = 4};
  EXPECT_EQ(errorOf(textModel(), {spec}),
            "s.toml:4: the model has no input \"input_id\"\n  Did you mean \"input_ids\"?");
}

TEST(Inputs, DefaultIsTheExampleWhileItFits) {
  EXPECT_THAT(resolveInputs(textModel(), {})[1].toInts(), ElementsAre(1, 1, 0));
  EXPECT_THAT(resolveInputs(textModel(), {values("input_ids", {1, 2}, {1, 2})})[1].toInts(), ElementsAre(1, 1));
}

TEST(Inputs, DefaultFollowsASizeThatItEqualledAtExportUnderAnotherSymbol) {
  Model model = textModel();
  model.graph.values[1].shape->back().symbol = "other";
  EXPECT_THAT(resolveInputs(model, {values("input_ids", {1, 2}, {1, 2})})[1].toInts(), ElementsAre(1, 1));
  EXPECT_THAT(resolveInputs(model, {values("input_ids", {1, 2, 3}, {1, 3})})[1].toInts(), ElementsAre(1, 1, 1));
}

TEST(Inputs, DefaultIdsStayWithinTheExample) {
  const Tensor ids = resolveInputs(textModel(), {values("attention_mask", std::vector(16, 1.0), {2, 8})})[0];
  EXPECT_THAT(ids.shape(), ElementsAre(2, 8));
  EXPECT_THAT(ids.toInts(), Each(AllOf(testing::Ge(5), testing::Le(9))));
}

TEST(Inputs, DefaultsHideNothingAndCountPositions) {
  const Tensors inputs = resolveInputs(modelTaking({input("key_padding_mask", DType::Bool, {length()}),
                                                    input("position_ids", DType::Int64, {fixed(2), length()})}),
                                       {});
  EXPECT_THAT(inputs[0].toInts(), ElementsAre(0, 0, 0));
  EXPECT_THAT(inputs[1].toInts(), ElementsAre(0, 1, 2, 0, 1, 2));
}

TEST(Inputs, RandomValuesFollowTheirSeedAndDistribution) {
  const auto draw = [](const char* distribution, uint64_t seed) {
    return resolveOne(DType::Float32, {batch()},
                      {.name = "x", .source = Source::Random, .text = distribution, .seed = seed, .shape = {{10000}}});
  };
  EXPECT_EQ(draw("normal", 1).toValues(), draw("normal", 1).toValues());
  EXPECT_NE(draw("normal", 1).toValues(), draw("normal", 2).toValues());
  EXPECT_NEAR(statisticsOf(draw("normal", 1)).std, 1, 0.03);
  EXPECT_NEAR(statisticsOf(draw("uniform", 1)).mean, 0.5, 0.01);
}

TEST(Inputs, NumberInputIsAPythonNumber) {
  Value steps = input("steps", DType::Int64, {});
  steps.isNumber = true;
  const Tensor number = resolveInputs(modelTaking({steps}), {values("steps", {4}, {1})})[0];
  EXPECT_TRUE(number.isNumber());
  EXPECT_EQ(number.rank(), 0);
  EXPECT_EQ(number.integerAt(0), 4);
}

TEST(Inputs, TextNeedsATokenizer) {
  EXPECT_THAT(errorOf(textModel(), {{.name = "input_ids", .source = Source::Text}}), HasSubstr("no tokenizer"));
}

}  // namespace
}  // namespace hookscope
