#include <array>

#include "core/formats/pt2/aten_network.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/normalization.h"
#include "core/ops/running_statistics.h"
#include "core/ops/working_type.h"

namespace hookscope::pt2 {
namespace {

constexpr double kEpsilon = 1e-5;

Tensors withStatistics(const ops::Normalized& result) { return {result.values, result.mean, result.inverseStd}; }

ops::Normalized layerNorm(const Arguments& a) {
  return ops::layerNorm(a["input"], a.ints("normalized_shape"), a.optionalTensor("weight"), a.optionalTensor("bias"),
                        a.number("eps", kEpsilon));
}

ops::Normalized rmsNorm(const Arguments& a) {
  const Tensor x = a["input"];
  ops::requireFloat(x, "a norm");
  return ops::rmsNorm(x, a.ints("normalized_shape"), a.optionalTensor("weight"),
                      a.number("eps", limitsOf(ops::workingType(x.dtype())).epsilon));
}

ops::Normalized groupNorm(const Arguments& a, int64_t groups) {
  return ops::groupNorm(a["input"], groups, a.optionalTensor("weight"), a.optionalTensor("bias"),
                        a.number("eps", kEpsilon));
}

/// The running variance is that of a sample.
std::array<ops::RunningUpdate, 2> updatesFrom(const ops::Normalized& batch, const Arguments& a) {
  const double count = static_cast<double>(batch.values.count()) / batch.values.size(1);
  const double momentum = a.number("momentum");
  const Tensor variance = ops::mul(batch.variance, Tensor::number(count / (count - 1)));
  return {ops::RunningUpdate{"running_mean", batch.mean, momentum},
          ops::RunningUpdate{"running_var", variance, momentum}};
}

/// With running statistics, those of the result are empty.
ops::Normalized batchNorm(const Arguments& a, bool isTraining) {
  const Tensor x = a["input"];
  const Tensor weight = a.optionalTensor("weight");
  const Tensor bias = a.optionalTensor("bias");
  if (isTraining) {
    ops::Normalized batch = ops::batchNorm(x, weight, bias, a.number("eps"));
    for (const ops::RunningUpdate& update : updatesFrom(batch, a)) ops::RunningUpdates::tell(update);
    return batch;
  }
  const Tensor none = Tensor::empty(ops::workingType(x.dtype()), {0});
  return {ops::batchNormWith(x, a.optionalTensor("running_mean"), a.optionalTensor("running_var"), weight, bias,
                             a.number("eps")),
          none, none, none};
}

/// The results of the ops that have a buffer for cuDNN after the statistics.
Tensors withReserve(const ops::Normalized& result) {
  return {result.values, result.mean, result.inverseStd, ops::zeros({0}, DType::UInt8)};
}

/// Appends the next running mean and variance.
Tensors withUpdates(Tensors results, const Arguments& a, const ops::Normalized& batch, bool isTraining) {
  if (!isTraining) {
    results.insert(results.end(), {a["running_mean"], a["running_var"]});
    return results;
  }
  for (const ops::RunningUpdate& update : updatesFrom(batch, a))
    results.push_back(update.appliedTo(a[update.argument]));
  return results;
}

void addBatchNorms(AtenTable& table) {
  table.add("batch_norm", [](const Arguments& a) { return batchNorm(a, a.flag("training")).values; });
  table.add({"native_batch_norm", "_native_batch_norm_legit"},
            [](const Arguments& a) { return withStatistics(batchNorm(a, a.flag("training"))); });
  table.add("_native_batch_norm_legit_no_training",
            [](const Arguments& a) { return withStatistics(batchNorm(a, false)); });
  table.add("_native_batch_norm_legit_functional", [](const Arguments& a) {
    const ops::Normalized batch = batchNorm(a, a.flag("training"));
    return withUpdates(withStatistics(batch), a, batch, a.flag("training"));
  });
  table.add("_batch_norm_no_update", [](const Arguments& a) { return withReserve(batchNorm(a, false)); });
  table.add("_batch_norm_with_update", [](const Arguments& a) { return withReserve(batchNorm(a, true)); });
  table.add("_batch_norm_with_update_functional", [](const Arguments& a) {
    const ops::Normalized batch = batchNorm(a, true);
    return withUpdates(withReserve(batch), a, batch, true);
  });
}

}  // namespace

void addNormalizations(AtenTable& table) {
  table.add("layer_norm", [](const Arguments& a) { return layerNorm(a).values; });
  table.add("native_layer_norm", [](const Arguments& a) { return withStatistics(layerNorm(a)); });
  table.add("rms_norm", [](const Arguments& a) { return rmsNorm(a).values; });
  table.add("_fused_rms_norm", [](const Arguments& a) {
    const ops::Normalized result = rmsNorm(a);
    return Tensors{result.values, result.inverseStd};
  });
  table.add("group_norm", [](const Arguments& a) { return groupNorm(a, a.integer("num_groups")).values; });
  table.add("native_group_norm", [](const Arguments& a) { return withStatistics(groupNorm(a, a.integer("group"))); });
  table.add("instance_norm", [](const Arguments& a) {
    if (!a.flag("use_input_stats")) return batchNorm(a, false).values;
    return ops::instanceNorm(a["input"], a.optionalTensor("weight"), a.optionalTensor("bias"), a.number("eps")).values;
  });
  addBatchNorms(table);

  table.add("norm_except_dim",
            [](const Arguments& a) { return ops::normExceptAxis(a["v"], a.integer("dim", 0), a.number("pow", 2)); });
  table.add("_weight_norm", [](const Arguments& a) { return ops::weightNorm(a["v"], a["g"], a.integer("dim", 0)); });
  table.add("_weight_norm_interface", [](const Arguments& a) {
    const int64_t axis = a.integer("dim", 0);
    return Tensors{ops::weightNorm(a["v"], a["g"], axis), ops::normExceptAxis(ops::asWorking(a["v"].detached()), axis)};
  });
}

}  // namespace hookscope::pt2
