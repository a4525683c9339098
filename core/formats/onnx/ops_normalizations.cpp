#include "core/formats/onnx/families.h"
#include "core/ops/create.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/normalization.h"
#include "core/ops/padding.h"
#include "core/ops/rearrange.h"
#include "core/ops/reduce.h"
#include "core/ops/window.h"

namespace hookscope::onnx {
namespace {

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
  const Tensor lengths = a.has("mask") ? ops::sum(ops::equal(a["mask"], Tensor::integer(1)), {1})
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
  const int64_t size = sizeIn(a, "size");
  const Tensor squares = ops::pad(ops::moveAxis(x * x, 1, -1), {{(size - 1) / 2, size / 2}});
  const Tensor means = ops::moveAxis(ops::mean(ops::slidingWindows(squares, -1, size, 1), {-1}), -1, 1);
  return x / ops::pow(means * a.number("alpha", 1e-4) + a.number("bias", 1.0), Tensor::number(a.number("beta", 0.75)));
}

}  // namespace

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
    return a["input"] / ops::where(ops::equal(norm, Tensor::number(0)), Tensor::number(1), norm);
  });
  table.add("MeanVarianceNormalization", "batch_norm", "X", [](const Arguments& a) {
    const Ints axes = a.ints("axes", Ints{0, 2, 3});
    return (a["X"] - ops::mean(a["X"], axes, true)) / (ops::standardDeviation(a["X"], axes, 0, true) + 1e-9);
  });
}

}  // namespace hookscope::onnx
