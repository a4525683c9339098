#include <gmock/gmock.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/onnx/table.h"
#include "core/ops/layout.h"
#include "tests/core/ops/gradient_check.h"
#include "tests/support/error_of.h"
#include "tests/support/gradients_of.h"

namespace hookscope::onnx {
namespace {

using ops::operator*;
using ops::operator+;

Tensor normal(const Shape& shape) {
  static uint64_t seed = 0;
  return ops::sample(shape, ++seed);
}
/// Between 0.1 and 0.9, where nearly every function is defined.
Tensor share(const Shape& shape) { return ops::sigmoid(normal(shape)) * 0.8 + 0.1; }
Tensor ints(const Ints& values) { return Tensor::fromInts(values, {std::ssize(values)}); }
Tensor ints(const Ints& values, const Shape& shape) { return Tensor::fromInts(values, shape); }
/// In float32, which finite differences leave alone.
Tensor settings(const std::vector<double>& values) { return Tensor::fromValues(values, {std::ssize(values)}); }
Object text(const char* value) { return Object::literal(std::string(value)); }
Object list(const Ints& values) { return Object::of(ints(values)); }
Object one(int64_t value) { return Object::literal(value); }

/// Ops, by their names without `com.microsoft.`, that are tried on the same arguments.
struct Trial {
  std::string types;
  Tensors inputs;
  std::vector<std::pair<std::string, Object>> attributes;
};

std::vector<Trial> trials() {
  const Tensor x = normal({2, 4});
  const Tensor row = normal({4});
  const Tensor image = normal({1, 4, 4, 4});
  const Tensor kernel = normal({4, 4, 2, 2});
  const Tensor none;
  return {
      {"Abs Acos Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Neg Reciprocal Round Sign Sin Sinh Sqrt Tan "
       "Tanh "
       "ReduceLogSum",
       {share({2, 3})}},
      {"Acosh", {share({3}) + 1.0}},
      {"Celu Elu Gelu HardSigmoid HardSwish LeakyRelu Mish QuickGelu Relu Selu Shrink Sigmoid Softplus Softsign Swish "
       "ThresholdedRelu Identity Flatten Squeeze Transpose Trilu Softmax LogSoftmax Hardmax LpNormalization Unique "
       "Split "
       "ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare",
       {x * 2.0}},
      {"Add Sub Mul Div Mod Pow Max Min Mean Sum CastLike", {share({2, 4}), share({4})}},
      {"PRelu BiasGelu FastGelu RMSNormalization SimplifiedLayerNormalization", {x, row}},
      {"Cast", {x}, {{"dtype", Object::literal(DType::Float64)}}},
      {"Clip", {x, share({}) * -1.0, share({})}},
      {"Where", {Tensor::fromInts({1, 0, 0, 1}, {4}, DType::Bool), x, row}},
      {"Dropout", {x, settings({0.5}), Tensor::boolean(true)}},
      {"CumSum CumProd", {x, ints({1})}, {{"exclusive", one(1)}, {"reverse", one(1)}}},
      {"TopK Unsqueeze", {x, ints({2})}},
      {"Gather", {x, ints({1, -1, 0})}},
      {"SequenceAt Compress", {x, ints({1})}},
      {"Reshape Tile CenterCropPad", {x, ints({4, 2})}},
      {"Expand", {x, ints({3, 1, 1})}},
      {"Slice", {x, ints({-1}), ints({0}), ints({1}), ints({-2})}},
      {"Pad", {x, ints({1, 2, 0, 1})}, {{"mode", text("reflect")}}},
      {"Concat", {x, x}, {{"axis", one(1)}}},
      {"GatherElements GatherND", {x, ints({1, 0, 1, 1}, {2, 2})}},
      {"Scatter ScatterElements", {x, ints({1, 0}, {1, 2}), normal({1, 2})}},
      {"ScatterND", {x, ints({1, 1}, {2, 1}), normal({2, 4})}, {{"reduction", text("add")}}},
      {"TensorScatter", {normal({2, 3, 2}), normal({2, 1, 2}), ints({2, 0})}},
      {"ReverseSequence", {x, ints({2, 1, 2, 0})}},
      {"OneHot", {ints({0, 2}), ints({3}), normal({2})}},
      {"MatMul FusedMatMul", {x, normal({3, 4, 2})}},
      {"Gemm FusedGemm", {x, normal({4, 4}), row}, {{"transB", one(1)}, {"activation", text("Tanh")}}},
      {"Einsum", {x, x}, {{"equation", text("ik,jk->ij")}}},
      {"DFT", {normal({1, 5, 2})}},
      {"STFT", {normal({1, 8, 1}), ints({2}), row}},
      {"Conv ConvTranspose FusedConv", {image, kernel, row}, {{"strides", list({2, 1})}, {"pads", list({1, 0, 0, 1})}}},
      {"AveragePool MaxPool LpPool", {image}, {{"kernel_shape", list({2, 3})}}},
      {"GlobalAveragePool GlobalMaxPool GlobalLpPool MeanVarianceNormalization", {image}},
      {"MaxUnpool",
       {normal({1, 1, 2}), ints({1, 2}, {1, 1, 2})},
       {{"kernel_shape", list({2})}, {"strides", list({2})}}},
      {"Col2Im", {normal({1, 4, 4}), ints({3, 3}), ints({2, 2})}},
      {"DepthToSpace SpaceToDepth LRN", {image}, {{"blocksize", one(2)}, {"size", one(3)}, {"alpha", one(1)}}},
      {"LayerNormalization InstanceNormalization GroupNormalization", {image, row, row}, {{"num_groups", one(2)}}},
      {"BatchNormalization", {image, row, row, settings({0, 1, 0, 1}), settings({1, 2, 3, 4})}},
      {"BatchNormalization", {image, row, row, row, row}, {{"training_mode", one(1)}}},
      {"SkipLayerNormalization SkipSimplifiedLayerNormalization", {x, normal({2, 4}), row, row}},
      {"EmbedLayerNormalization", {ints({1, 0}, {1, 2}), none, x, normal({2, 4}), none, row, row}},
      {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", {x, ints({3, 0}), settings({1, 2, 3, 4})}},
      {"Resize", {image, none, settings({1, 1, 1.5, 0.75})}, {{"mode", text("cubic")}}},
      {"Upsample", {image, settings({1, 1, 2, 2})}},
      {"GridSample", {image, share({1, 2, 2, 2})}},
      {"AffineGrid", {normal({1, 2, 3}), ints({1, 1, 2, 3})}},
      {"RoiAlign", {image, ops::reshape(settings({0.2, 0.5, 3, 2.5}), {1, 4}), ints({0})}},
      {"DequantizeLinear", {ints({3, -7}, {1, 2}), share({2})}},
      {"MatMulNBits", {x, ints({0x1F, 0x73}), share({1})}, {{"K", one(4)}, {"N", one(1)}, {"block_size", one(4)}}},
      {"RotaryEmbedding", {image, normal({1, 4, 2}), normal({1, 4, 2})}},
  };
}

/// These give integers or booleans, or read no float's value. Composite ops are held to PyTorch's gradients instead.
constexpr std::string_view kNothingToDifferentiate =
    "And Or Xor Not BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less LessOrEqual "
    "IsInf IsNaN ArgMax ArgMin NonZero NonMaxSuppression Shape Size ConstantOfShape EyeLike RandomNormal "
    "RandomNormalLike RandomUniform RandomUniformLike BlackmanWindow HammingWindow HannWindow";

std::string plainName(const std::string& type) { return type.substr(type.rfind('.') + 1); }

TEST(OnnxGradients, MatchFiniteDifferences) {
  for (const Trial& trial : trials()) {
    Object attributes = Object::dict();
    for (const auto& [name, value] : trial.attributes) attributes.add(name, value);
    for (const std::string_view type : split(trial.types, ' ')) {
      const OpSpec* spec = opTable().find(std::string(type));
      if (spec == nullptr) spec = opTable().find(fmt::format("com.microsoft.{}", type));
      ASSERT_NE(spec, nullptr) << type;
      const auto run = [&](const Tensors& inputs) {
        const std::vector<std::string_view> names = split(spec->inputs, ' ');
        Object args = Object::list();
        for (size_t i = 0; i < inputs.size(); ++i) {
          args.add(i < names.size() ? std::string(names[i]) : "",
                   inputs[i].defined() ? Object::of(inputs[i]) : Object());
        }
        return spec->run(Arguments(args, attributes), {.opset = 23, .outputs = 1})[0];
      };
      EXPECT_NO_THROW(EXPECT_TRUE(ops::gradientsMatch(run, trial.inputs)) << type) << type;
    }
  }
}

TEST(OnnxGradients, AreRefusedThroughQuantizationAndDoNotGoAroundIt) {
  const auto run = [](const char* type, const Tensor& x) {
    Object args = Object::list();
    args.add("x", Object::of(x));
    args.add("scale", Object::of(settings({0.1})));
    return opTable().find(type)->run(Arguments(args, Object()), {})[0];
  };
  const auto residual = [&](const Tensors& x) { return x[0] + run("DequantizeLinear", run("QuantizeLinear", x[0])); };
  const Error refusal = errorOf([&] { ops::gradientsOf(residual, {normal({2})}, normal({2})); });
  EXPECT_THAT(refusal.what(), testing::HasSubstr("QuantizeLinear has no gradient"));
}

TEST(OnnxGradients, AreTriedForEveryOpThatHasOne) {
  std::string words(kNothingToDifferentiate);
  for (const Trial& trial : trials()) words += " " + trial.types;
  const std::vector<std::string_view> covered = split(words, ' ');
  for (const auto& [type, spec] : opTable().all()) {
    if (spec.expand || spec.trait == kNoGradient) continue;
    EXPECT_NE(std::ranges::find(covered, plainName(type)), covered.end()) << type;
  }
}

}  // namespace
}  // namespace hookscope::onnx
