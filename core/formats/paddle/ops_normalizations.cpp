#include "core/formats/paddle/families.h"
#include "core/ops/layout.h"
#include "core/ops/normalization.h"
#include "core/ops/running_statistics.h"
#include "core/ops/window.h"

namespace hookscope::paddle {
namespace {

Tensor batchNorm(const Tensor& x, const Arguments& a) {
  const Tensor scale = a.optionalTensor("scale");
  const Tensor bias = a.optionalTensor("bias");
  const double epsilon = a.number("epsilon", 1e-5);
  const bool usesStored =
      a.flag("use_global_stats", false) || (a.flag("is_test", false) && !a.flag("trainable_statistics", false));
  if (usesStored) return ops::batchNormWith(x, a["mean"], a["variance"], scale, bias, epsilon);
  const ops::Normalized batch = ops::batchNorm(x, scale, bias, epsilon);
  const double share = 1 - a.number("momentum", 0.9);
  ops::RunningUpdates::tell({"mean", batch.mean, share});
  ops::RunningUpdates::tell({"variance", batch.variance, share});
  return batch.values;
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

}  // namespace

void addNormalizations(OpTable& table) {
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

}  // namespace hookscope::paddle
