#include "core/formats/pt2/aten_network.h"

#include "core/ops/create.h"
#include "core/ops/dropout.h"
#include "core/ops/elementwise.h"
#include "core/ops/softmax.h"

namespace hookscope::pt2 {
namespace {

auto softmaxOp(Tensor (*kernel)(const Tensor&, int64_t)) {
  return [kernel](const Arguments& a) {
    const Tensor x = a["self"];
    const DType dtype = a.dtype("dtype").value_or(a.flag("half_to_float", false) ? DType::Float32 : x.dtype());
    return kernel(ops::cast(x, dtype), a.integer("dim"));
  };
}

auto dropoutOp(Tensor (*kernel)(const Tensor&, double, uint64_t, ops::DropUnit), ops::DropUnit unit) {
  return [kernel, unit](const Arguments& a) {
    // The in-place forms call their input `self`.
    const Tensor x = a[a.has("input") ? "input" : "self"];
    return a.flag("train") ? kernel(x, a.number("p"), a.seed(), unit) : x;
  };
}

Tensors dropoutWithMask(const Arguments& a) {
  const Tensor x = a["input"];
  if (!a.flag("train", true)) return {x, ops::full(x.shape(), 1, DType::Bool)};
  const Tensor keep = ops::keepMask(x.shape(), a.number("p"), a.seed());
  return {ops::dropOutside(x, keep, a.number("p")), keep};
}

}  // namespace

void addNetworkOps(AtenTable& table) {
  table.add({"softmax", "_softmax", "special_softmax"}, softmaxOp(ops::softmax));
  table.add({"log_softmax", "_log_softmax", "special_log_softmax"}, softmaxOp(ops::logSoftmax));
  table.add("_safe_softmax", softmaxOp(ops::safeSoftmax));

  table.add("dropout", dropoutOp(ops::dropout, ops::DropUnit::Element));
  table.add("feature_dropout", dropoutOp(ops::dropout, ops::DropUnit::Channel));
  table.add("alpha_dropout", dropoutOp(ops::alphaDropout, ops::DropUnit::Element));
  table.add("feature_alpha_dropout", dropoutOp(ops::alphaDropout, ops::DropUnit::Channel));
  table.add("native_dropout", dropoutWithMask);

  addProducts(table);
  addConvolutions(table);
  addPooling(table);
  addNormalizations(table);
  addResizing(table);
  addLosses(table);
}

}  // namespace hookscope::pt2
