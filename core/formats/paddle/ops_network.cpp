#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/formats/paddle/op_table.h"
#include "core/ops/activations.h"
#include "core/ops/convolution.h"
#include "core/ops/create.h"
#include "core/ops/dropout.h"
#include "core/ops/einsum.h"
#include "core/ops/elementwise.h"
#include "core/ops/grid_sample.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/loss.h"
#include "core/ops/matmul.h"
#include "core/ops/normalization.h"
#include "core/ops/padding.h"
#include "core/ops/patches.h"
#include "core/ops/pooling.h"
#include "core/ops/reduce.h"
#include "core/ops/resize.h"
#include "core/ops/softmax.h"

namespace hookscope::paddle {
namespace {

using ops::operator*;
using ops::operator+;
using ops::operator-;
using ops::operator/;

Tensor transposedIf(bool transposes, const Tensor& x) {
  return transposes && x.rank() > 1 ? ops::transpose(x, -1, -2) : x;
}

Tensor matmul(const Arguments& a) {
  const Tensor product = ops::matmul(transposedIf(a.flag("transpose_x", false), a["x"]),
                                     transposedIf(a.flag("transpose_y", false), a["y"]));
  const double alpha = a.number("alpha", 1);
  return alpha == 1 ? product : product * alpha;
}

/// The product of Paddle 1, which first merges the trailing axes of `x` and the leading axes of `y`.
Tensor flatProduct(const Arguments& a) {
  const Tensor y = ops::flatten(a["y"], 0, a.integer("y_num_col_dims", 1) - 1);
  const Tensor x = ops::flatten(a["x"], a.integer("x_num_col_dims", 1));
  return ops::tensordot(x, y, {x.rank() - 1}, {0});
}

void addProducts(OpTable& table) {
  table.add("matmul/matmul_v2,matmul x y .transpose_x=trans_x=transpose_X .transpose_y=trans_y=transpose_Y", matmul);
  table.add("bmm x y", matmul);
  table.add("mv x y=Vec", matmul);
  table.add("/mul x y ~matmul", flatProduct);
  table.add("dot x y", [](const Arguments& a) { return ops::sum(a["x"] * a["y"], {-1}); });
  table.add("linear_v2/ input weight bias ~linear", [](const Arguments& a) {
    return ops::matmulAdd(a["input"], transposedIf(a.flag("transpose_weight", false), a["weight"]),
                          a.optionalTensor("bias"));
  });
  table.add("addmm,baddbmm input x y .alpha=Alpha .beta=Beta", [](const Arguments& a) {
    return ops::matmulAdd(a["x"], a["y"], a["input"], a.number("alpha", 1), a.number("beta", 1));
  });
  table.add("einsum x=Operands", [](const Arguments& a) { return ops::einsum(a.text("equation"), a.tensors("x")); });
}

using ImageOp = Tensor (*)(const Tensor& x, const Arguments&);

/// Runs an op that expects the channels on axis 1, wherever `data_format` has them.
template <ImageOp kOp>
Tensor inAnyFormat(const Arguments& a) {
  const Tensor x = a["x"];
  const bool channelsAreLast = x.rank() > 2 && a.text("data_format", "NCHW").ends_with('C');
  return channelsAreLast ? ops::moveAxis(kOp(ops::moveAxis(x, -1, 1), a), 1, -1) : kOp(x, a);
}

Shape imageSizes(const Tensor& x) {
  if (x.rank() < 3)
    fail("an image needs a batch axis, channels and a size, and this has shape {}", toString(x.shape()));
  return ops::lastSizes(x.shape(), x.rank() - 2);
}

ops::Window windowFor(const Tensor& x, const Ints& kernel, const Arguments& a) {
  const Shape sizes = imageSizes(x);
  ops::Window window{.kernel = kernel, .stride = a.ints("strides", Ints()), .dilation = a.ints("dilations", Ints())};
  const std::string algorithm = a.text("padding_algorithm", "EXPLICIT");
  const Ints paddings = algorithm == "EXPLICIT" ? a.ints("paddings", Ints()) : Ints();
  window.padBefore = window.padAfter = paddings;
  if (paddings.size() == 2 * sizes.size()) {
    window.padBefore.resize(sizes.size());
    window.padAfter.resize(sizes.size());
    for (size_t i = 0; i < paddings.size(); ++i) (i % 2 == 0 ? window.padBefore : window.padAfter)[i / 2] = paddings[i];
  }
  if (algorithm == "SAME") window.dilation.clear();
  window = window.completed(x.rank() - 2);
  return algorithm == "SAME" ? window.paddedToSame(sizes) : window;
}

Tensor convolution(const Tensor& x, const Arguments& a) {
  const Tensor filter = a["filter"];
  return ops::convolution(x, filter, a.optionalTensor("bias"), windowFor(x, imageSizes(filter), a),
                          a.integer("groups", 1));
}

Tensor transposedConvolution(const Tensor& x, const Arguments& a) {
  const Tensor filter = a["filter"];
  const ops::Window window = windowFor(x, imageSizes(filter), a);
  Ints extra = a.ints("output_padding", Ints());
  if (const Ints wanted = a.ints("output_size", Ints()); !wanted.empty()) {
    extra = ops::perAxis(wanted, window.axes(), 0, "output_size");
    for (int axis = 0; axis < window.axes(); ++axis) {
      extra[axis] -= (x.size(axis + 2) - 1) * window.stride[axis] + window.reach(axis) - window.padBefore[axis] -
                     window.padAfter[axis];
    }
  }
  return ops::transposedConvolution(x, filter, a.optionalTensor("bias"), window, extra, a.integer("groups", 1));
}

ops::Pooling poolingFor(const Tensor& x, const Arguments& a) {
  return {x.rank() - 2, windowFor(x, a.ints("kernel_size"), a), a.flag("ceil_mode", false)};
}

/// The output's sizes, if they are given in place of a window.
std::optional<Shape> adaptiveSizes(const Tensor& x, const Arguments& a) {
  if (a.flag("global_pooling", false)) return Shape(imageSizes(x).size(), 1);
  return a.flag("adaptive", false) ? std::optional(a.ints("kernel_size")) : std::nullopt;
}

Tensor pool(const Tensor& x, const Arguments& a) {
  const bool isMax = a.text("pooling_type") == "max";
  if (const std::optional<Shape> sizes = adaptiveSizes(x, a)) {
    return isMax ? ops::adaptiveMaxPool(x, *sizes).values : ops::adaptiveAveragePool(x, *sizes);
  }
  ops::Pooling pooling = poolingFor(x, a);
  // Paddle cuts a window that is larger than the image down to it, where PyTorch refuses.
  for (int axis = 0; axis < pooling.axes; ++axis) {
    const int64_t padded = x.size(axis + 2) + pooling.window.padBefore[axis] + pooling.window.padAfter[axis];
    int64_t& kernel = pooling.window.kernel[axis];
    if (kernel > padded && kernel - padded < pooling.window.stride[axis]) kernel = padded;
  }
  return isMax ? ops::maxPool(x, pooling) : ops::averagePool(x, pooling, !a.flag("exclusive", true));
}

Tensors maxPoolWithIndex(const Arguments& a) {
  const Tensor x = a["x"];
  const std::optional<Shape> sizes = adaptiveSizes(x, a);
  const ops::Maxima maxima = sizes ? ops::adaptiveMaxPool(x, *sizes) : ops::maxPoolWithIndices(x, poolingFor(x, a));
  return {maxima.values, ops::cast(maxima.indices, DType::Int32)};
}

std::vector<ops::Margin> marginsOf(const Ints& paddings) {
  std::vector<ops::Margin> margins;
  for (size_t i = 0; i + 1 < paddings.size(); i += 2) margins.push_back({paddings[i], paddings[i + 1]});
  return margins;
}

template <bool kLastAxisFirst>
Tensor padImage(const Tensor& x, const Arguments& a) {
  static const std::map<std::string, ops::PadMode> kModes = {{"constant", ops::PadMode::Constant},
                                                             {"reflect", ops::PadMode::Reflect},
                                                             {"replicate", ops::PadMode::Replicate},
                                                             {"edge", ops::PadMode::Replicate},
                                                             {"circular", ops::PadMode::Circular}};
  const auto mode = kModes.find(a.text("mode", "constant"));
  if (mode == kModes.end()) fail("it cannot pad in the mode \"{}\"", a.text("mode"));
  std::vector<ops::Margin> margins = marginsOf(a.ints("paddings"));
  if (kLastAxisFirst) std::ranges::reverse(margins);
  return ops::pad(x, margins, mode->second, Tensor::number(a.number("pad_value", 0)));
}

/// Sizes given as tensors come first, then a scale, then the sizes among the attributes.
Shape resizedSizes(const Tensor& x, const Arguments& a, std::vector<double>& scales) {
  Shape sizes = imageSizes(x);
  if (a.has("size_tensor") || a.has("out_size")) return a.ints(a.has("size_tensor") ? "size_tensor" : "out_size");
  scales = a.numbers("scale", std::vector<double>());
  if (a.has("scale_tensor")) scales = a.numbers("scale_tensor");
  if (scales.size() == 1) scales.resize(sizes.size(), scales[0]);
  if (scales.size() == sizes.size() && scales[0] > 0) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      sizes[i] = static_cast<int64_t>(static_cast<float>(sizes[i]) * static_cast<float>(scales[i]));
    }
    return sizes;
  }
  scales.clear();
  return ops::lastSizes({a.integer("out_d", 0), a.integer("out_h", 0), a.integer("out_w", 0)}, x.rank() - 2);
}

Tensor interpolate(const Tensor& x, const Arguments& a) {
  ops::Resizing resizing;
  const Shape sizes = resizedSizes(x, a, resizing.scales);
  const std::string method = a.text("interp_method");
  if (method != "nearest")
    resizing.interpolation = method == "bicubic" ? ops::Interpolation::Cubic : ops::Interpolation::Linear;
  if (a.flag("align_corners", true)) {
    resizing.alignment = ops::Alignment::Corners;
  } else if (method == "bicubic" || (method != "nearest" && a.integer("align_mode", 1) == 0)) {
    resizing.alignment = ops::Alignment::Centers;
  }
  return ops::resize(x, sizes, resizing);
}

Tensor gridSample(const Arguments& a) {
  const std::string padding = a.text("padding_mode", "zeros");
  const ops::Outside beyond = padding == "border" ? ops::Outside::Border : ops::Outside::Reflection;
  return ops::gridSample(
      a["x"], a["grid"],
      a.text("mode", "bilinear") == "nearest" ? ops::Interpolation::Nearest : ops::Interpolation::Linear,
      padding == "zeros" ? ops::Outside::Zeros : beyond, a.flag("align_corners", true));
}

Tensor pixelShuffle(const Tensor& x, const Arguments& a) { return ops::pixelShuffle(x, a.integer("upscale_factor")); }
Tensor pixelUnshuffle(const Tensor& x, const Arguments& a) {
  return ops::pixelUnshuffle(x, a.integer("downscale_factor"));
}
Tensor channelShuffle(const Tensor& x, const Arguments& a) { return ops::channelShuffle(x, a.integer("groups")); }

void addImageOps(OpTable& table) {
  table.add("conv2d,depthwise_conv2d x=Input filter bias >Output", inAnyFormat<convolution>);
  table.add("conv3d x=Input filter >Output", inAnyFormat<convolution>);
  table.add("conv2d_transpose,depthwise_conv2d_transpose x=Input filter *output_size bias >Output ~conv_transpose2d",
            inAnyFormat<transposedConvolution>);
  table.add("conv3d_transpose x=Input filter >Output ~conv_transpose3d", inAnyFormat<transposedConvolution>);
  table.add("pool2d x *kernel_size=ksize", inAnyFormat<pool>);
  table.add("pool3d x *kernel_size=ksize", inAnyFormat<pool>);
  table.add("max_pool2d_with_index,max_pool3d_with_index x .kernel_size=ksize >Out >Mask ~max_pool2d",
            maxPoolWithIndex);
  table.add("pad x *pad_value", [](const Arguments& a) {
    return ops::pad(a["x"], marginsOf(a.ints("paddings")), ops::PadMode::Constant,
                    Tensor::number(a.number("pad_value", 0)));
  });
  table.add("pad3d x *paddings .pad_value=value ~pad", inAnyFormat<padImage<true>>);
  table.add("/pad2d x *paddings ~pad", inAnyFormat<padImage<false>>);
  for (const auto& [method, canonical] : {std::pair{"nearest", "nearest2d"},
                                          {"linear", "linear1d"},
                                          {"bilinear", "bilinear2d"},
                                          {"trilinear", "trilinear3d"},
                                          {"bicubic", "bicubic2d"}}) {
    table.add(fmt::format("{0}_interp/{0}_interp_v2,{0}_interp x *out_size *size_tensor *scale_tensor=Scale "
                          ".data_format=data_layout ~upsample_{1}",
                          method, canonical),
              inAnyFormat<interpolate>);
  }
  table.add("grid_sample/grid_sampler x grid >Output ~grid_sampler", gridSample);
  table.add("affine_grid input=Theta *output_shape >Output", [](const Arguments& a) {
    return ops::affineGrid(a["input"], a.ints("output_shape"), a.flag("align_corners", true));
  });
  table.add("pixel_shuffle x", inAnyFormat<pixelShuffle>);
  table.add("pixel_unshuffle x", inAnyFormat<pixelUnshuffle>);
  table.add("channel_shuffle/channel_shuffle,shuffle_channel x .groups=group", inAnyFormat<channelShuffle>);
}

Tensor batchNorm(const Tensor& x, const Arguments& a) {
  const Tensor scale = a.optionalTensor("scale");
  const Tensor bias = a.optionalTensor("bias");
  const double epsilon = a.number("epsilon", 1e-5);
  const bool usesStored =
      a.flag("use_global_stats", false) || (a.flag("is_test", false) && !a.flag("trainable_statistics", false));
  return usesStored ? ops::batchNormWith(x, a["mean"], a["variance"], scale, bias, epsilon)
                    : ops::batchNorm(x, scale, bias, epsilon).values;
}

Tensor groupNorm(const Tensor& x, const Arguments& a) {
  return ops::groupNorm(x, a.integer("groups", x.size(1)), a.optionalTensor("scale"), a.optionalTensor("bias"),
                        a.number("epsilon", 1e-5))
      .values;
}

Tensor layerNorm(const Arguments& a) {
  const Tensor x = a["x"];
  const Shape shape = ops::lastSizes(x.shape(), x.rank() - normalizeAxis(a.integer("begin_norm_axis", 1), x.rank()));
  const auto shaped = [&](const char* name) { return a.has(name) ? ops::reshape(a[name], shape) : Tensor(); };
  return ops::layerNorm(x, shape, shaped("scale"), shaped("bias"), a.number("epsilon", 1e-5)).values;
}

void addNorms(OpTable& table) {
  table.add(
      "batch_norm,sync_batch_norm x mean variance scale bias .momentum=MomentumTensor .data_format=data_layout >Y",
      inAnyFormat<batchNorm>);
  table.add("group_norm x scale bias .data_format=data_layout >Y", inAnyFormat<groupNorm>);
  table.add("instance_norm x scale bias >Y", inAnyFormat<groupNorm>);
  table.add("layer_norm x scale bias >Y", layerNorm);
  table.add("rms_norm/ x scale", [](const Arguments& a) {
    return ops::rmsNorm(a["x"], a.ints("normalized_shape"), a.optionalTensor("scale"), a.number("epsilon")).values;
  });
  table.add("dropout x seed_tensor=Seed *p=dropout_prob .mode=dropout_implementation", [](const Arguments& a) {
    return dropoutInMode(a["x"], a.number("p"), a.text("mode", "downgrade_in_infer"), a.flag("is_test", false),
                         a.seed());
  });
}

Tensors crossEntropyWithSoftmax(const Arguments& a) {
  const int64_t axis = a.integer("axis", -1);
  const Tensor logs = a.flag("use_softmax", true) ? ops::logSoftmax(a["input"], axis) : ops::log(a["input"]);
  if (a.flag("soft_label", false)) return {ops::exp(logs), -ops::sum(logs * a["label"], {axis}, true)};
  const Tensor label = a["label"].rank() < logs.rank() ? ops::unsqueeze(a["label"], axis) : a["label"];
  const Tensor counts =
      ops::compare(label, ops::Comparison::NotEqual, Tensor::integer(a.integer("ignore_index", -100)));
  const Tensor picked = ops::gather(logs, axis, ops::where(counts, label, Tensor::integer(0)));
  return {ops::exp(logs), ops::where(counts, -picked, Tensor::number(0))};
}

ops::Reduction reductionIn(const Arguments& a) {
  const std::string name = a.text("reduction", "mean");
  if (name == "none") return ops::Reduction::None;
  return name == "mean" ? ops::Reduction::Mean : ops::Reduction::Sum;
}

Tensor sigmoidCrossEntropy(const Arguments& a) {
  const Tensor counts =
      ops::compare(a["label"], ops::Comparison::NotEqual, Tensor::integer(a.integer("ignore_index", -100)));
  const Tensor all = ops::binaryCrossEntropyWithLogits(a["x"], a["label"], {}, a.optionalTensor("pos_weight"));
  const Tensor losses = ops::where(counts, all, Tensor::number(0));
  return a.flag("normalize", false) ? losses / std::max(ops::sum(counts).item(), 1e-5) : losses;
}

void addLosses(OpTable& table) {
  table.add(
      "cross_entropy_with_softmax/softmax_with_cross_entropy input=Logits label >Softmax >Loss ~cross_entropy_loss",
      crossEntropyWithSoftmax);
  table.add("nll_loss input=X label weight", [](const Arguments& a) {
    return ops::negativeLogLikelihood(a["input"], a["label"],
                                      {a.optionalTensor("weight"), reductionIn(a), a.integer("ignore_index", -100)})
        .loss;
  });
  table.add("bce_loss input=X label ~binary_cross_entropy",
            [](const Arguments& a) { return ops::binaryCrossEntropy(a["input"], a["label"], {}); });
  table.add("sigmoid_cross_entropy_with_logits x label pos_weight ~binary_cross_entropy_with_logits",
            sigmoidCrossEntropy);
  table.add("huber_loss input=X label=Y",
            [](const Arguments& a) { return ops::huberLoss(a["input"], a["label"], a.number("delta")); });
  table.add("kldiv_loss x label=Target >Loss ~kl_div", [](const Arguments& a) {
    const Tensor loss =
        ops::reduced(ops::klDivergence(a["x"], a["label"], a.flag("log_target", false)), reductionIn(a));
    return a.text("reduction", "") == "batchmean" ? loss / static_cast<double>(a["x"].size(0)) : loss;
  });
  table.add("label_smooth label=X prior_dist", [](const Arguments& a) {
    const double epsilon = a.number("epsilon");
    const Tensor prior =
        a.has("prior_dist") ? a["prior_dist"] : Tensor::number(1.0 / static_cast<double>(a["label"].size(-1)));
    return a["label"] * (1 - epsilon) + prior * epsilon;
  });
}

}  // namespace

Tensor dropoutInMode(const Tensor& x, double rate, const std::string& mode, bool isTest, uint64_t seed) {
  const bool scalesInTraining = mode == "upscale_in_train";
  if (isTest) return scalesInTraining ? x : x * (1 - rate);
  return scalesInTraining ? ops::dropout(x, rate, seed) : ops::dropOutside(x, ops::keepMask(x.shape(), rate, seed), 0);
}

void addNetworkOps(OpTable& table) {
  addProducts(table);
  addImageOps(table);
  addNorms(table);
  addLosses(table);
}

}  // namespace hookscope::paddle
