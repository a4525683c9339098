#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/handover/report/spellings.h"
#include "core/ops/window.h"

namespace hookscope::report {
namespace {

using onnx::floatAttribute;
using onnx::intAttribute;
using onnx::intsAttribute;
using Writer = CutWriter;

Ints axesFrom(int64_t first, int64_t rank) {
  Ints axes(rank - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Name transposed(Writer& w, const Name& x, const Ints& order) {
  return w.node("Transpose", {x}, {intsAttribute("perm", order)});
}

Name lastAxesSwapped(Writer& w, const Name& x, int rank) {
  if (rank < 2) return x;
  Ints order = axesFrom(0, rank);
  std::swap(order[rank - 1], order[rank - 2]);
  return transposed(w, x, order);
}

Name factor(Writer& w, size_t position, bool isTransposed) {
  const Name x = w.input(position);
  return isTransposed ? lastAxesSwapped(w, x, w.arguments().input(position).rank()) : x;
}

void addProducts(Spellings& spellings) {
  spellings.add("matmul linalg_matmul mm bmm mv dot", [](Writer& w) {
    const Arguments& a = w.arguments();
    const Name product =
        w.node("MatMul", {factor(w, 0, a.flag("transpose_x", false)), factor(w, 1, a.flag("transpose_y", false))});
    return scaled(w, product, a.number("alpha", 1));
  });
  spellings.add("linear", [](Writer& w) {
    const Arguments& a = w.arguments();
    const Name product = w.node("MatMul", {w.input(0), factor(w, 1, a.flag("transpose_weight", true))});
    return a.has("bias") ? w.node("Add", {product, w.operand(a["bias"])}) : product;
  });
  spellings.add("addmm baddbmm addmv", [](Writer& w) {
    const Name product = scaled(w, w.node("MatMul", {w.input(1), w.input(2)}), w.arguments().number("alpha", 1));
    const double beta = w.arguments().number("beta", 1);
    return beta == 0 ? product : w.node("Add", {product, scaled(w, w.input(0), beta)});
  });
  spellings.add("outer", [](Writer& w) { return w.node("Mul", {w.reshape(w.input(0), {-1, 1}), w.input(1)}); });
  spellings.add("einsum", [](Writer& w) {
    const Arguments& a = w.arguments();
    onnx::Names operands;
    for (const Tensor& tensor : a.tensors(firstOf(a, {"tensors", "x"}))) operands.push_back(w.operand(tensor));
    return w.node("Einsum", operands, {onnx::textAttribute("equation", a.text("equation"))});
  });
  spellings.add("embedding", [](Writer& w) {
    const Arguments& a = w.arguments();
    return w.node("Gather", {w.operand(a["weight"]), w.operand(a[firstOf(a, {"indices", "x"})], DType::Int64)});
  });
}

/// An image with its channels on axis 1.
struct Image {
  Name name;
  Shape shape;

  int axes() const { return static_cast<int>(shape.size()) - 2; }
};

/// Paddle's image ops may have their channels last.
Spelling onImage(Name (*spell)(Writer&, const Image&)) {
  return [spell](Writer& w) {
    Image image{w.input(0), w.arguments().input(0).shape()};
    if (image.axes() < 1 || !w.arguments().text("data_format", "NCHW").ends_with('C')) return spell(w, image);
    Ints inward = axesFrom(0, image.axes() + 2);
    Ints outward = inward;
    std::rotate(inward.begin() + 1, inward.end() - 1, inward.end());
    std::rotate(outward.begin() + 1, outward.begin() + 2, outward.end());
    std::rotate(image.shape.begin() + 1, image.shape.end() - 1, image.shape.end());
    image.name = transposed(w, image.name, inward);
    return transposed(w, spell(w, image), outward);
  };
}

std::vector<onnx::Attribute> windowAttributes(const Arguments& a, const Image& image, const Ints& kernel,
                                              const Ints& usualStride) {
  ops::Window window{.kernel = kernel,
                     .stride = a.ints(firstOf(a, {"stride", "strides"}), Ints()),
                     .dilation = a.ints(firstOf(a, {"dilation", "dilations"}), Ints())};
  if (window.stride.empty()) window.stride = usualStride;
  const Object* padding = a.find("padding");
  const auto* named = padding != nullptr ? std::get_if<std::string>(&padding->constant) : nullptr;
  const std::string mode = named != nullptr ? *named : a.text("padding_algorithm", "EXPLICIT");
  const Ints given = mode == "EXPLICIT" ? a.ints(firstOf(a, {"padding", "paddings"}), Ints()) : Ints();
  // Paddle may give each axis a pair.
  const bool isInPairs = std::ssize(given) == int64_t{2} * image.axes();
  for (size_t i = 0; i < given.size(); ++i) {
    if (!isInPairs || i % 2 == 0) window.padBefore.push_back(given[i]);
    if (!isInPairs || i % 2 == 1) window.padAfter.push_back(given[i]);
  }
  window = window.completed(image.axes());
  if (mode == "same" || mode == "SAME") window = window.paddedToSame(ops::lastSizes(image.shape, image.axes()));

  Ints pads = window.padBefore;
  pads.insert(pads.end(), window.padAfter.begin(), window.padAfter.end());
  std::vector<onnx::Attribute> attributes{intsAttribute("kernel_shape", window.kernel),
                                          intsAttribute("strides", window.stride), intsAttribute("pads", pads)};
  if (window.dilation != Ints(image.axes(), 1)) attributes.push_back(intsAttribute("dilations", window.dilation));
  return attributes;
}

Name convolution(Writer& w, const Image& image) {
  const Arguments& a = w.arguments();
  if (a.input(1).rank() != image.axes() + 2) fail("ONNX has no convolution without a batch axis");
  const bool isTransposed = a.flag("transposed", false) || w.op().node->op->canonical.starts_with("conv_transpose");
  auto attributes = windowAttributes(a, image, ops::lastSizes(a.input(1).shape(), image.axes()), {});
  attributes.push_back(intAttribute("group", a.integer("groups", 1)));
  if (isTransposed) {
    attributes.push_back(
        intsAttribute("output_padding", ops::perAxis(a.ints("output_padding", Ints()), image.axes(), 0, "padding")));
  }
  onnx::Names inputs{image.name, w.input(1)};
  if (a.has("bias")) inputs.push_back(w.operand(a["bias"]));
  return w.node(isTransposed ? "ConvTranspose" : "Conv", inputs, attributes);
}

Name pool(Writer& w, const Image& image) {
  const Arguments& a = w.arguments();
  const std::string& name = w.op().node->op->canonical;
  const bool isMax = a.text("pooling_type", name).find("max") != std::string::npos;
  if (name.starts_with("adaptive") || a.flag("adaptive", false) || a.flag("global_pooling", false)) {
    if (w.result().count() != image.shape[0] * image.shape[1]) fail("ONNX has no adaptive pooling");
    return w.node(isMax ? "GlobalMaxPool" : "GlobalAveragePool", {image.name});
  }
  auto attributes = windowAttributes(a, image, a.ints("kernel_size"), a.ints("kernel_size"));
  attributes.push_back(intAttribute("ceil_mode", a.integer("ceil_mode", 0)));
  const bool countsPadding = a.flag("count_include_pad", !a.flag("exclusive", false));
  if (!isMax) attributes.push_back(intAttribute("count_include_pad", countsPadding ? 1 : 0));
  return w.node(isMax ? "MaxPool" : "AveragePool", {image.name}, attributes);
}

double epsilonOf(const Arguments& a, double usual = 1e-5) { return a.number(firstOf(a, {"eps", "epsilon"}), usual); }

Name overRoot(Writer& w, const Name& x, const Name& meanSquare, double epsilon) {
  return w.node("Div", {x, w.node("Sqrt", {w.node("Add", {meanSquare, w.number(epsilon)})})});
}

Name overRootMeanSquare(Writer& w, const Name& x, const Ints& axes, double epsilon) {
  return overRoot(w, x, reduceOver(w, "ReduceMean", w.node("Mul", {x, x}), axes), epsilon);
}

Name standardized(Writer& w, const Name& x, const Ints& axes) {
  return overRootMeanSquare(w, w.node("Sub", {x, reduceOver(w, "ReduceMean", x, axes)}), axes,
                            epsilonOf(w.arguments()));
}

Name shaped(Writer& w, const Tensor& tensor, const Shape& shape) {
  return tensor.shape() == shape ? w.operand(tensor) : w.reshape(w.operand(tensor), shape);
}

/// Applies a norm's weight and bias, if it has them.
Name affine(Writer& w, Name x, const Shape& shape) {
  const Arguments& a = w.arguments();
  if (const auto weight = firstOf(a, {"weight", "scale"}); a.has(weight))
    x = w.node("Mul", {x, shaped(w, a[weight], shape)});
  return a.has("bias") ? w.node("Add", {x, shaped(w, a["bias"], shape)}) : x;
}

Shape alongChannels(const Image& image) {
  Shape shape(image.axes() + 1, 1);
  shape[0] = image.shape[1];
  return shape;
}

Shape normalizedShape(const Arguments& a) {
  if (a.has("normalized_shape")) return a.ints("normalized_shape");
  const Tensor x = a.input(0);
  return ops::lastSizes(x.shape(), x.rank() - normalizeAxis(a.integer("begin_norm_axis", 1), x.rank()));
}

Name layerNorm(Writer& w) {
  const Shape shape = normalizedShape(w.arguments());
  return affine(w, standardized(w, w.input(0), axesFrom(-std::ssize(shape), 0)), shape);
}

Name rmsNorm(Writer& w) {
  const Shape shape = normalizedShape(w.arguments());
  const double epsilon = epsilonOf(w.arguments(), limitsOf(DType::Float32).epsilon);
  return affine(w, overRootMeanSquare(w, w.input(0), axesFrom(-std::ssize(shape), 0), epsilon), shape);
}

Name batchNorm(Writer& w, const Image& image) {
  const Arguments& a = w.arguments();
  const Shape shape = alongChannels(image);
  if (a.flag("training", !a.flag("is_test", true) && !a.flag("use_global_stats", false))) {
    Ints axes = axesFrom(2, image.axes() + 2);
    axes.insert(axes.begin(), 0);
    return affine(w, standardized(w, image.name, axes), shape);
  }
  const Name centred = w.node("Sub", {image.name, shaped(w, a[firstOf(a, {"running_mean", "mean"})], shape)});
  const Name variance = shaped(w, a[firstOf(a, {"running_var", "variance"})], shape);
  return affine(w, overRoot(w, centred, variance, epsilonOf(a)), shape);
}

/// An instance norm has a group for each channel.
Name groupNorm(Writer& w, const Image& image) {
  const Arguments& a = w.arguments();
  const int64_t groups = a.integer(firstOf(a, {"num_groups", "groups", "group"}), image.shape[1]);
  const Name normed = standardized(w, w.reshape(image.name, {image.shape[0], groups, -1}), {2});
  return affine(w, w.reshape(normed, image.shape), alongChannels(image));
}

Name softmax(Writer& w, const char* type) {
  const int64_t axis = w.arguments().integer(firstOf(w.arguments(), {"dim", "axis"}), -1);
  return w.node(type, {w.input(0)}, {intAttribute("axis", axis)});
}

/// A row that is all masked gives zeros.
Name safeSoftmax(Writer& w, const Name& x, int64_t axis) {
  const Name isMasked = w.node("Equal", {reduceOver(w, "ReduceMax", x, {axis}), w.number(-HUGE_VAL)});
  return w.node("Where", {isMasked, w.number(0), w.node("Softmax", {x}, {intAttribute("axis", axis)})});
}

/// Adds -inf to the scores that `allowed`, a bool, leaves out.
Name masked(Writer& w, const Name& scores, const Name& allowed) {
  return w.node("Add", {scores, w.node("Where", {allowed, w.number(0), w.number(-HUGE_VAL)})});
}

/// PyTorch's has its heads before its steps, and Paddle's, whose query is `q`, after them.
Name attention(Writer& w) {
  const Arguments& a = w.arguments();
  const bool stepsComeFirst = a.has("q");
  const int64_t headAxis = stepsComeFirst ? 2 : -3;
  const int64_t stepAxis = stepsComeFirst ? 1 : -2;
  const Tensor query = a.input(0);
  const auto byHead = [&](size_t position) {
    Name x = stepsComeFirst ? transposed(w, w.input(position), {0, 2, 1, 3}) : w.input(position);
    if (query.rank() < 3 || a.input(position).size(headAxis) == query.size(headAxis)) return x;
    Ints shared = axesFrom(0, query.size(headAxis));
    for (int64_t& head : shared) head = head * a.input(position).size(headAxis) / query.size(headAxis);
    return w.node("Gather", {x, w.ints(shared)}, {intAttribute("axis", -3)});
  };
  const double scale = a.number("scale", 1 / std::sqrt(static_cast<double>(query.size(-1))));
  Name scores = w.node("MatMul", {scaled(w, byHead(0), scale), lastAxesSwapped(w, byHead(1), a.input(1).rank())});
  if (a.flag(firstOf(a, {"is_causal", "causal"}), false)) {
    const int64_t queries = query.size(stepAxis);
    const int64_t keys = a.input(1).size(stepAxis);
    const int64_t first = stepsComeFirst ? keys - queries : 0;
    const Name rows = w.constant(Tensor::fromInts(axesFrom(first, first + queries), {queries, 1}));
    scores = masked(w, scores, w.node("GreaterOrEqual", {rows, w.ints(axesFrom(0, keys))}));
  }
  if (const Tensor mask = a.optionalTensor("attn_mask"); mask.defined()) {
    scores = mask.dtype() == DType::Bool ? masked(w, scores, w.operand(mask, DType::Bool))
                                         : w.node("Add", {scores, w.operand(mask)});
  }
  const Name context = w.node("MatMul", {safeSoftmax(w, scores, -1), byHead(2)});
  return stepsComeFirst ? transposed(w, context, {0, 2, 1, 3}) : context;
}

/// ATen numbers them: none, mean, sum.
int64_t reductionOf(const Arguments& a) { return a.integer("reduction", 1); }

Name squaredError(Writer& w) {
  const Name difference = w.node("Sub", {w.input(0), w.input(1)});
  Name squares = w.node("Mul", {difference, difference});
  if (reductionOf(w.arguments()) == 0) return squares;
  return w.node(reductionOf(w.arguments()) == 1 ? "ReduceMean" : "ReduceSum", {squares}, {intAttribute("keepdims", 0)});
}

Name crossEntropy(Writer& w) {
  const Arguments& a = w.arguments();
  if (isFloat(a["target"].dtype())) fail("ONNX has no cross entropy with soft labels");
  onnx::Names inputs{w.input(0), w.operand(a["target"], DType::Int64)};
  if (a.has("weight")) inputs.push_back(w.operand(a["weight"]));
  const char* reduction = reductionOf(a) == 1 ? "mean" : "sum";
  return w.node("SoftmaxCrossEntropyLoss", inputs,
                {onnx::textAttribute("reduction", reductionOf(a) == 0 ? "none" : reduction),
                 intAttribute("ignore_index", a.integer("ignore_index", -100))});
}

}  // namespace

void addNetworkSpellings(Spellings& spellings) {
  addProducts(spellings);
  spellings.add(
      "conv1d conv2d conv3d convolution _convolution depthwise_conv2d conv_transpose1d conv_transpose2d "
      "conv_transpose3d",
      onImage(convolution));
  spellings.add(
      "max_pool1d max_pool2d max_pool3d max_pool2d_with_indices avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d "
      "adaptive_avg_pool2d adaptive_max_pool2d pool2d pool3d",
      onImage(pool));
  spellings.add("layer_norm native_layer_norm", layerNorm);
  spellings.add("rms_norm _fused_rms_norm", rmsNorm);
  spellings.add("batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training",
                onImage(batchNorm));
  spellings.add("group_norm native_group_norm instance_norm", onImage(groupNorm));
  spellings.add("softmax _softmax", [](Writer& w) { return softmax(w, "Softmax"); });
  spellings.add("log_softmax _log_softmax", [](Writer& w) { return softmax(w, "LogSoftmax"); });
  spellings.add("_safe_softmax", [](Writer& w) { return safeSoftmax(w, w.input(0), w.arguments().integer("dim")); });
  spellings.add("scaled_dot_product_attention", attention);
  spellings.add("mse_loss", squaredError);
  spellings.add("cross_entropy_loss", crossEntropy);
}

}  // namespace hookscope::report
