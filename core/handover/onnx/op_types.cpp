#include "core/handover/onnx/op_types.h"

#include <algorithm>

#include "core/base/text.h"

namespace hookscope::onnx {
namespace {

struct Since {
  int64_t opset;
  std::string_view ops;
};

/// Any other op takes float16 wherever it takes float32.
constexpr Since kFloat16[] = {{14, "CumSum"}, {20, "IsInf"}};
constexpr Since kBFloat16[] = {
    {13,
     "Abs Add ArgMax ArgMin Cast Ceil Clip Concat DepthToSpace Div Equal Erf Exp Expand Flatten Floor Gather "
     "GatherElements GatherND Gemm Greater Hardmax Identity IsNaN LRN Less Log LogSoftmax MatMul Max Mean "
     "MeanVarianceNormalization Min Mod Mul Neg NonZero Pad Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp "
     "ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape ScatterElements ScatterND Shape "
     "Sigmoid Sign Size Slice Softmax SoftmaxCrossEntropyLoss SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh Tile "
     "Transpose Unsqueeze"},
    {14, "BatchNormalization CumSum Trilu"},
    {15, "CastLike Pow"},
    {16, "GreaterOrEqual If LeakyRelu LessOrEqual Loop PRelu Scan Where"},
    {17, "LayerNormalization"},
    {18, "CenterCropPad Col2Im GroupNormalization"},
    {20, "AffineGrid Gelu IsInf"},
    {22,
     "Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cos Cosh DeformConv Det Dropout Elu GRU "
     "GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample HardSigmoid HardSwish InstanceNormalization LSTM "
     "LpNormalization LpPool MaxPool MaxRoiPool MaxUnpool Mish NegativeLogLikelihoodLoss RNN RoiAlign Round Selu Sin "
     "Sinh Softplus Softsign Tan ThresholdedRelu"},
    {23, "Attention RMSNormalization RotaryEmbedding"},
    {24, "Swish TensorScatter TopK"},
    {26, "CumProd"}};
/// Their inputs' types are fixed, or say something more than a precision.
constexpr std::string_view kUnchangeable =
    "Bernoulli BitCast Celu DequantizeLinear DynamicQuantizeLinear EyeLike MelWeightMatrix Multinomial "
    "NonMaxSuppression QLinearConv QLinearMatMul QuantizeLinear RandomNormalLike RandomUniformLike Range "
    "TfIdfVectorizer";

std::optional<DType> typeInAttribute(const NodeProto& node) {
  for (const char* name : {"to", "dtype", "output_dtype", "output_datatype"}) {
    const Attribute* attribute = node.attribute(name);
    const auto* code = attribute != nullptr ? std::get_if<int64_t>(&attribute->value.constant) : nullptr;
    if (code != nullptr) return dtypeOf(*code);
  }
  return std::nullopt;
}

}  // namespace

bool isOneOf(const NodeProto& node, std::string_view names) { return node.domain.empty() && isAmong(node.type, names); }

bool accepts(const NodeProto& node, DType dtype) {
  if (!node.domain.empty() || isOneOf(node, kUnchangeable)) return false;
  const auto lists = [&](const Since& since) { return isOneOf(node, since.ops); };
  if (dtype == DType::BFloat16) {
    const Since* since = std::ranges::find_if(kBFloat16, lists);
    return since != std::end(kBFloat16) && node.opset >= since->opset;
  }
  const Since* since = std::ranges::find_if(kFloat16, lists);
  return dtype != DType::Float16 || since == std::end(kFloat16) || node.opset >= since->opset;
}

bool isSetting(const NodeProto& node, size_t input) {
  return (input > 0 && isOneOf(node, "Resize Upsample Dropout")) || (input < 2 && isOneOf(node, "OneHot"));
}

std::optional<DType> fixedTypeOf(const NodeProto& node, size_t output) {
  if (!node.domain.empty()) return std::nullopt;
  if (const std::optional<DType> spelt = typeInAttribute(node); spelt && node.type != "SequenceEmpty") return spelt;
  if (isOneOf(node, "Shape Size ArgMax ArgMin NonZero NonMaxSuppression SequenceLength")) return DType::Int64;
  if (isOneOf(node, "Equal Less LessOrEqual Greater GreaterOrEqual IsNaN IsInf")) return DType::Bool;
  if (isOneOf(node, "MatMulInteger ConvInteger Multinomial")) return DType::Int32;
  if (isOneOf(node, "DynamicQuantizeLinear")) return output == 1 ? DType::Float32 : DType::UInt8;
  if (isOneOf(node, "RandomNormal RandomUniform")) return DType::Float32;
  if (isOneOf(node, "ConstantOfShape")) {
    const Attribute* value = node.attribute("value");
    return value != nullptr && value->tensor ? value->tensor->stored.dtype : DType::Float32;
  }
  if (output == 0) return std::nullopt;
  if (isOneOf(node, "TopK MaxPool Unique")) return DType::Int64;
  if (isOneOf(node, "Dropout") && node.opset >= 10) return DType::Bool;
  return isOneOf(node, "LayerNormalization") ? std::optional(DType::Float32) : std::nullopt;
}

std::optional<size_t> leadingInputOf(const NodeProto& node) {
  const bool isOnContainers = node.type.find("Sequence") != std::string::npos || node.type.starts_with("Optional");
  if (!node.domain.empty() || (isOnContainers && node.type != "ReverseSequence")) return std::nullopt;
  if (isOneOf(node, "Cast BitCast QuantizeLinear QLinearConv QLinearMatMul TfIdfVectorizer")) return std::nullopt;
  if (isOneOf(node, "Where CastLike DequantizeLinear")) return 1;
  return isOneOf(node, "OneHot") ? 2 : 0;
}

}  // namespace hookscope::onnx
