#include <gmock/gmock.h>

#include <cmath>

#include "core/formats/onnx/table.h"
#include "core/formats/pt2/aten.h"
#include "core/ops/create.h"
#include "tests/support/error_of.h"

// Arguments that no exporter writes, but that a damaged file or a hook's edit can hand to an op.
namespace hookscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Named = std::vector<std::pair<std::string, Tensor>>;

Object dictOf(const Named& arguments) {
  Object dict = Object::dict();
  for (const auto& [name, tensor] : arguments) dict.add(name, Object::of(tensor));
  return dict;
}

Tensors runOnnx(const std::string& type, const Named& arguments) {
  return onnx::opTable().find(type)->run(Arguments(Object::list(), dictOf(arguments)), {.opset = 22, .outputs = 2});
}

std::string onnxError(const std::string& type, const Named& arguments) {
  return errorText([&] { runOnnx(type, arguments); });
}

std::string atenError(const std::string& name, const Named& arguments) {
  return errorText([&] { pt2::atenTable().find(name, "")->run(Arguments(Object::list(), dictOf(arguments))); });
}

Tensor ones(const Shape& shape) { return ops::full(shape, 1, DType::Float32); }

TEST(OpArguments, ThatWouldOverflowASizeAreRefused) {
  EXPECT_THAT(onnxError("LRN", {{"X", ones({1, 2, 2})}, {"size", Tensor::integer(INT64_MIN)}}),
              HasSubstr("argument size must lie within"));
  EXPECT_THAT(onnxError("Reshape", {{"data", ones({0})}, {"shape", Tensor::fromInts({0, 1LL << 40, 1LL << 40}, {3})}}),
              HasSubstr("too large"));
}

TEST(OpArguments, ThatAreNoIntegersAreRefused) {
  EXPECT_THAT(onnxError("Tile", {{"input", ones({2})}, {"repeats", Tensor::fromValues({NAN}, {1})}}),
              HasSubstr("an integer is needed here"));
}

TEST(OpArguments, ThatAskForEndlessWorkAreRefused) {
  EXPECT_THAT(atenError("unbind", {{"self", ones({1LL << 40, 0})}}), HasSubstr("cannot be split into"));
  EXPECT_THAT(onnxError("RoiAlign", {{"X", ones({1, 1, 2, 2})},
                                     {"rois", ones({1, 4})},
                                     {"batch_indices", Tensor::fromInts({0}, {1})},
                                     {"sampling_ratio", Tensor::integer(1LL << 40)}}),
              HasSubstr("too many"));
}

TEST(OpArguments, ThatMoveAnAxisTwiceAreRefused) {
  EXPECT_THAT(atenError("movedim", {{"self", ones({2, 3})},
                                    {"source", Tensor::fromInts({0, 0}, {2})},
                                    {"destination", Tensor::fromInts({0, 1}, {2})}}),
              HasSubstr("no order of the axes"));
}

TEST(OpArguments, ASeedGivesDropoutTheMaskOfOnnxsReference) {
  Named arguments{{"data", ones({8})}, {"training_mode", Tensor::boolean(true)}, {"seed", Tensor::integer(0)}};
  arguments.emplace_back("ratio", Tensor::number(0.6));
  // numpy.random.RandomState(0).uniform(0, 1, 8) >= 0.6
  EXPECT_THAT(runOnnx("Dropout", arguments)[1].toValues(), ElementsAre(0, 1, 1, 0, 0, 1, 0, 1));
  arguments.back().second = Tensor::number(1.5);
  EXPECT_THAT(onnxError("Dropout", arguments), HasSubstr("less than 1"));
}

}  // namespace
}  // namespace hookscope
