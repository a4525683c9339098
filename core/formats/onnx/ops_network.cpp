#include <algorithm>
#include <numeric>

#include "core/base/error.h"
#include "core/formats/onnx/table.h"
#include "core/ops/convolution.h"
#include "core/ops/create.h"
#include "core/ops/dropout.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/loss.h"
#include "core/ops/normalization.h"
#include "core/ops/padding.h"
#include "core/ops/patches.h"
#include "core/ops/pooling.h"
#include "core/ops/rearrange.h"
#include "core/ops/reduce.h"
#include "core/ops/softmax.h"
#include "core/ops/sorting.h"

namespace hookscope::onnx {
namespace {

using ops::operator*;
using ops::operator+;
using ops::operator-;
using ops::operator/;

enum AutoPad : uint8_t { NotSet, SameUpper, SameLower, Valid };

AutoPad autoPadOf(const Arguments& a) {
  return a.text("auto_pad", "").empty()
             ? NotSet
             : static_cast<AutoPad>(choice(a, "auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
}

Shape imageSizes(const Tensor& x) {
  if (x.rank() < 3) fail("shape {} lacks a batch, channels or sizes", toString(x.shape()));
  if (x.rank() > 5) unsupported("images of more than three axes");
  return ops::lastSizes(x.shape(), x.rank() - 2);
}

Ints imageAxes(const Tensor& x) {
  Ints axes(std::max(x.rank() - 2, 1));
  std::iota(axes.begin(), axes.end(), 2);
  return axes;
}

ops::Window explicitWindow(const Arguments& a, const Ints& kernel, int axes) {
  const Ints pads = autoPadOf(a) == NotSet ? a.ints("pads", Ints()) : Ints();
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  return ops::Window{
      kernel, a.ints("strides", Ints()), a.ints("dilations", Ints()), {pads.begin(), middle}, {middle, pads.end()}}
      .completed(axes);
}

ops::Window windowOver(const Arguments& a, const Tensor& x, const Ints& kernel) {
  const Shape sizes = imageSizes(x);
  const ops::Window window = explicitWindow(a, kernel, static_cast<int>(sizes.size()));
  const AutoPad padding = autoPadOf(a);
  return padding == SameUpper || padding == SameLower ? window.paddedToSame(sizes, padding == SameLower) : window;
}

Tensor convolveTransposed(const Arguments& a) {
  const Tensor x = a["X"];
  const Shape sizes = imageSizes(x);
  const int axes = static_cast<int>(sizes.size());
  ops::Window window = explicitWindow(a, imageSizes(a["W"]), axes);
  const Ints extra = ops::perAxis(a.ints("output_padding", Ints()), axes, 0, "output padding");
  const AutoPad padding = autoPadOf(a);
  // The whole result is computed, and then cut or grown, since either margin may be negative.
  std::vector<ops::Margin> margins;
  for (int axis = 0; axis < axes; ++axis) {
    int64_t before = std::exchange(window.padBefore[axis], 0);
    int64_t after = std::exchange(window.padAfter[axis], 0);
    if (a.has("output_shape") || padding == SameUpper || padding == SameLower) {
      const int64_t wanted = a.has("output_shape") ? ops::lastSizes(a.ints("output_shape"), axes)[axis]
                                                   : sizes[axis] * window.stride[axis];
      const int64_t surplus = (sizes[axis] - 1) * window.stride[axis] + window.reach(axis) + extra[axis] - wanted;
      before = std::max<int64_t>(padding == SameUpper ? surplus / 2 : surplus - surplus / 2, 0);
      after = surplus - before;
    }
    margins.push_back({-before, extra[axis] - after});
  }
  const Tensor result = ops::pad(ops::transposedConvolution(x, a["W"], {}, window, {}, a.integer("group", 1)), margins);
  return a.has("B") ? result + alongAxis(a["B"], 1, result.rank()) : result;
}

Tensor fusedConvolution(const Arguments& a) {
  const Tensor result = convolve(a, a["X"], a["W"], a.optionalTensor("B"));
  std::vector<double> alphas = a.numbers("activation_params", std::vector<double>());
  std::vector<double> betas(alphas.begin() + (alphas.empty() ? 0 : 1), alphas.end());
  const Tensor sum = a.has("Z") ? result + a["Z"] : result;
  return a.has("activation") ? takeActivation(a.text("activation"), alphas, betas)(sum) : sum;
}

ops::Pooling poolingOf(const Arguments& a) {
  const ops::Window window = windowOver(a, a["X"], a.ints("kernel_shape"));
  return {window.axes(), window, a.flag("ceil_mode", false)};
}

/// Where each image starts, in a row-major batch of images with these sizes.
Tensor imageStarts(const Tensor& x, const Shape& sizes) {
  Shape shape(x.rank(), 1);
  std::copy_n(x.shape().begin(), 2, shape.begin());
  return ops::positions(shape) * Tensor::integer(elementCount(sizes));
}

Tensors maxPool(const Arguments& a, const Usage& usage) {
  const Tensor x = isFloat(a["X"].dtype()) ? a["X"] : ops::cast(a["X"], DType::Float32);
  if (usage.outputs == 1) return {ops::cast(ops::maxPool(x, poolingOf(a)), a["X"].dtype())};
  const ops::Maxima maxima = ops::maxPoolWithIndices(x, poolingOf(a));
  const Shape sizes = imageSizes(x);
  Tensor indices = maxima.indices;
  if (a.flag("storage_order", false)) {
    Ints backwards(sizes.size());
    std::iota(backwards.rbegin(), backwards.rend(), 0);
    const Tensor columnMajor = ops::permute(ops::positions({sizes.rbegin(), sizes.rend()}), backwards);
    indices = ops::indexSelect(ops::flatten(columnMajor), 0, indices);
  }
  return {ops::cast(maxima.values, a["X"].dtype()), indices + imageStarts(x, sizes)};
}

Tensor maxUnpool(const Arguments& a) {
  const Tensor x = a["X"];
  Shape sizes = imageSizes(x);
  const ops::Window window = explicitWindow(a, a.ints("kernel_shape"), static_cast<int>(sizes.size()));
  for (int axis = 0; axis < window.axes(); ++axis) {
    sizes[axis] =
        (sizes[axis] - 1) * window.stride[axis] + window.kernel[axis] - window.padBefore[axis] - window.padAfter[axis];
  }
  const Shape shape = ops::withLastSizes(x.shape(), sizes);
  // The standard places the values in the shape above and then pads; ONNX Runtime places them in the given one.
  if (a.ints("output_shape", shape) != shape)
    unsupported("an output_shape that differs from the pooling's, on which runtimes disagree");
  return ops::reshape(ops::indexPut(ops::zeros({elementCount(shape)}, x.dtype()), {a["I"]}, x), shape);
}

Tensor columnsToImage(const Arguments& a) {
  const Shape sizes = a.ints("image_shape");
  if (sizes.size() > 3) unsupported("images of more than three axes");
  const ops::Window window = explicitWindow(a, a.ints("block_shape"), static_cast<int>(sizes.size()));
  return ops::foldPatches(a["input"], window, window.placesIn(sizes), sizes);
}

void addWindowOps(OpTable& table) {
  table.add("Conv", "conv2d", "X W B",
            [](const Arguments& a) { return convolve(a, a["X"], a["W"], a.optionalTensor("B")); });
  table.add("ConvTranspose", "conv_transpose2d", "X W B", convolveTransposed);
  table.add("com.microsoft.FusedConv", "conv2d", "X W B Z", fusedConvolution);
  table.add("MaxPool", "max_pool2d", "X", maxPool);
  table.add("MaxUnpool", "max_unpool2d", "X I output_shape", maxUnpool);
  table.add("AveragePool", "avg_pool2d", "X", [](const Arguments& a) {
    return ops::averagePool(a["X"], poolingOf(a), a.flag("count_include_pad", false));
  });
  table.add("LpPool", "lp_pool2d", "X", [](const Arguments& a) {
    const double p = a.number("p", 2.0);
    return ops::pow(ops::averagePool(ops::pow(ops::abs(a["X"]), Tensor::number(p)), poolingOf(a), true, 1),
                    Tensor::number(1 / p));
  });
  table.add("GlobalAveragePool", "adaptive_avg_pool2d", "X",
            [](const Arguments& a) { return ops::mean(a["X"], imageAxes(a["X"]), true); });
  table.add("GlobalMaxPool", "adaptive_max_pool2d", "X",
            [](const Arguments& a) { return ops::amax(a["X"], imageAxes(a["X"]), true); });
  table.add("GlobalLpPool", "lp_pool2d", "X",
            [](const Arguments& a) { return ops::vectorNorm(a["X"], a.number("p", 2.0), imageAxes(a["X"]), true); });
  table.add("Col2Im", "col2im", "input image_shape block_shape", columnsToImage);
}

/// Over the axes from `axis` on. A scale or bias may have any shape that broadcasts.
ops::Normalized normalizeLayer(const Arguments& a, const Tensor& x, bool centers, double epsilon) {
  const Shape shape = ops::lastSizes(x.shape(), x.rank() - normalizeAxis(a.integer("axis", -1), x.rank()));
  const Tensor scale = a["scale"];
  const Tensor bias = a.optionalTensor("bias");
  const bool fuses = scale.shape() == shape && (!bias.defined() || bias.shape() == shape);
  const auto fused = [&](const Tensor& factor) { return fuses ? factor : Tensor(); };
  epsilon = a.number("epsilon", epsilon);
  ops::Normalized result = centers ? ops::layerNorm(x, shape, fused(scale), fused(bias), epsilon)
                                   : ops::rmsNorm(x, shape, fused(scale), epsilon);
  if (!fuses) result.values = bias.defined() ? result.values * scale + bias : result.values * scale;
  return result;
}

Tensors normalizeSum(const Arguments& a, bool centers) {
  const Tensor sum = a.has("input_bias") ? a["input"] + a["skip"] + a["input_bias"] : a["input"] + a["skip"];
  const ops::Normalized result = normalizeLayer(a, sum, centers, 1e-12);
  return {result.values, result.mean, result.inverseStd, sum};
}

Tensors embedAndNormalize(const Arguments& a) {
  const Tensor ids = withRank(a["input_ids"], 2, "input_ids");
  const Tensor positions = a.has("position_ids") ? a["position_ids"] : ops::positions({ids.size(1)});
  Tensor sum = ops::embedding(a["word_embedding"], ids) + ops::embedding(a["position_embedding"], positions);
  if (a.has("segment_ids")) sum = sum + ops::embedding(a["segment_embedding"], a["segment_ids"]);
  const Tensor lengths = a.has("mask")
                             ? ops::sum(ops::compare(a["mask"], ops::Comparison::Equal, Tensor::integer(1)), {1})
                             : ops::zeros({ids.size(0)}, DType::Int32);
  return {normalizeLayer(a, sum, true, 1e-12).values, ops::cast(lengths, DType::Int32), sum};
}

Tensors batchNorm(const Arguments& a, const Usage& usage) {
  const double epsilon = a.number("epsilon", 1e-5);
  if (!a.flag("spatial", true)) unsupported("spatial = 0");
  if (!a.flag("training_mode", usage.outputs > 1))
    return {ops::batchNormWith(a["X"], a["mean"], a["var"], a["scale"], a["B"], epsilon)};
  const ops::Normalized result = ops::batchNorm(a["X"], a["scale"], a["B"], epsilon);
  const double momentum = a.number("momentum", 0.9);
  const auto running = [&](const Tensor& old, const Tensor& now) {
    return old * momentum + ops::reshape(now, old.shape()) * (1 - momentum);
  };
  return {result.values, running(a["mean"], result.mean), running(a["var"], result.variance), result.mean,
          result.variance};
}

Tensor groupNorm(const Arguments& a) {
  const Tensor x = a["X"];
  const int64_t groups = a.integer("num_groups");
  // Before opset 21 there is one scale and bias a group.
  const auto perChannel = [&](const Tensor& values) {
    return groups > 0 && values.count() == groups
               ? ops::repeatInterleave(values, 0, Tensor::integer(x.size(1) / groups))
               : values;
  };
  return ops::groupNorm(x, groups, perChannel(a["scale"]), perChannel(a["bias"]), a.number("epsilon", 1e-5)).values;
}

Tensor localResponseNorm(const Arguments& a) {
  const Tensor x = a["X"];
  const int64_t size = a.integer("size");
  const Tensor squares = ops::pad(ops::moveAxis(x * x, 1, -1), {{(size - 1) / 2, size / 2}});
  const Tensor means = ops::moveAxis(ops::mean(ops::slidingWindows(squares, -1, size, 1), {-1}), -1, 1);
  return x / ops::pow(means * a.number("alpha", 1e-4) + a.number("bias", 1.0), Tensor::number(a.number("beta", 0.75)));
}

void addNormalizations(OpTable& table) {
  table.add("LayerNormalization", "layer_norm", "X scale bias", [](const Arguments& a) {
    const ops::Normalized result = normalizeLayer(a, a["X"], true, 1e-5);
    return Tensors{result.values, result.mean, result.inverseStd};
  });
  for (const char* type : {"RMSNormalization", "SimplifiedLayerNormalization"}) {
    table.add(type, "rms_norm", "X scale", [](const Arguments& a) {
      const ops::Normalized result = normalizeLayer(a, a["X"], false, 1e-5);
      return Tensors{result.values, result.inverseStd};
    });
  }
  table.add("com.microsoft.SkipLayerNormalization", "layer_norm", "input skip scale bias input_bias",
            [](const Arguments& a) { return normalizeSum(a, true); });
  table.add("com.microsoft.SkipSimplifiedLayerNormalization", "rms_norm", "input skip scale input_bias",
            [](const Arguments& a) { return normalizeSum(a, false); });
  table.add("com.microsoft.EmbedLayerNormalization", "layer_norm",
            "input_ids segment_ids word_embedding position_embedding segment_embedding scale bias mask position_ids",
            embedAndNormalize);
  table.add("BatchNormalization", "batch_norm", "X scale B mean var", batchNorm);
  table.add("GroupNormalization", "group_norm", "X scale bias", groupNorm);
  table.add("InstanceNormalization", "instance_norm", "input scale B", [](const Arguments& a) {
    return ops::groupNorm(a["input"], a["input"].size(1), a["scale"], a["B"], a.number("epsilon", 1e-5)).values;
  });
  table.add("LRN", "local_response_norm", "X", localResponseNorm);
  table.add("LpNormalization", "norm", "input", [](const Arguments& a) {
    const Tensor norm = ops::vectorNorm(a["input"], a.number("p", 2.0), {a.integer("axis", -1)}, true);
    return a["input"] /
           ops::where(ops::compare(norm, ops::Comparison::Equal, Tensor::number(0)), Tensor::number(1), norm);
  });
  table.add("MeanVarianceNormalization", "batch_norm", "X", [](const Arguments& a) {
    const Ints axes = a.ints("axes", Ints{0, 2, 3});
    return (a["X"] - ops::mean(a["X"], axes, true)) / (ops::standardDeviation(a["X"], axes, 0, true) + 1e-9);
  });
}

Tensor hardmax(const Tensor& x, int64_t axis) {
  const Tensor places = alongAxis(ops::positions({x.size(axis)}), axis, x.rank());
  return ops::cast(ops::compare(places, ops::Comparison::Equal, ops::argMax(x, axis)), x.dtype());
}

Tensor likelihoodLoss(const Arguments& a, const Tensor& logProbabilities) {
  constexpr ops::Reduction kReductions[] = {ops::Reduction::Mean, ops::Reduction::Sum, ops::Reduction::None};
  const ops::ClassLoss settings{a.optionalTensor("weight"),
                                kReductions[choice(a, "reduction", {"mean", "sum", "none"})],
                                a.integer("ignore_index", INT64_MIN)};
  return ops::negativeLogLikelihood(logProbabilities, ops::cast(a["target"], DType::Int64), settings).loss;
}

Tensors dropout(const Arguments& a, const Usage& usage) {
  const Tensor x = a["data"];
  const double rate = a.flag("training_mode", false) ? a.number("ratio", 0.5) : 0;
  if (rate == 0)
    return {x, usage.outputs > 1 ? ops::full(x.shape(), 1, usage.opset < 10 ? x.dtype() : DType::Bool) : Tensor()};
  const Tensor keep = ops::keepMask(x.shape(), rate, a.seed());
  return {ops::dropOutside(x, keep, rate), keep};
}

void addProbabilityOps(OpTable& table) {
  const auto add = [&](const char* type, const char* canonical, Tensor (*run)(const Tensor&, int64_t)) {
    table.add(type, canonical, "input", [run](const Arguments& a, const Usage& usage) {
      const Tensor x = a["input"];
      if (usage.opset >= 13) return run(x, a.integer("axis", -1));
      return ops::reshape(run(ops::flatten(x, a.integer("axis", std::min(1, x.rank() - 1)), -1), -1), x.shape());
    });
  };
  add("Softmax", "softmax", ops::softmax);
  add("LogSoftmax", "log_softmax", ops::logSoftmax);
  add("Hardmax", "one_hot", hardmax);
  table.add("NegativeLogLikelihoodLoss", "nll_loss", "input target weight",
            [](const Arguments& a) { return likelihoodLoss(a, a["input"]); });
  table.add("SoftmaxCrossEntropyLoss", "cross_entropy_loss", "scores target weight", [](const Arguments& a) {
    const Tensor logProbabilities = ops::logSoftmax(a["scores"], 1);
    return Tensors{likelihoodLoss(a, logProbabilities), logProbabilities};
  });
  table.add("Dropout", "dropout", "data ratio training_mode", dropout);
}

}  // namespace

Tensor convolve(const Arguments& a, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return ops::convolution(x, weight, bias, windowOver(a, x, imageSizes(weight)), a.integer("group", 1));
}

void addNetworkOps(OpTable& table) {
  addWindowOps(table);
  addNormalizations(table);
  addProbabilityOps(table);
}

}  // namespace hookscope::onnx
