#include "core/formats/paddle/families.h"
#include "core/ops/activations.h"
#include "core/ops/layout.h"
#include "core/ops/softmax.h"

namespace hookscope::paddle {
namespace {

Tensor hardswish(const Arguments& a) {
  const double top = a.number("threshold", 6);
  const double divisor = a.number("scale", 6);
  const double offset = a.number("offset", 3);
  if (top == 6 && divisor == 6 && offset == 3) return ops::hardswish(a["x"]);
  return a["x"] * ops::hardtanh(a["x"] + offset, 0, top) / divisor;
}

Tensor prelu(const Arguments& a) {
  const Tensor x = a["x"];
  Shape shape(x.rank(), 1);
  const std::string mode = a.text("mode", "all");
  if (mode == "element") return ops::prelu(x, a["alpha"]);
  if (mode == "channel" && x.rank() > 1) shape[a.text("data_format", "NCHW").ends_with('C') ? x.rank() - 1 : 1] = -1;
  return ops::prelu(x, ops::reshape(a["alpha"], shape));
}

}  // namespace

void addActivations(OpTable& table) {
  table.add("gelu x",
            [](const Arguments& a) { return (a.flag("approximate", false) ? ops::geluTanh : ops::gelu)(a["x"]); });
  table.add("relu6 x", [](const Arguments& a) { return ops::hardtanh(a["x"], 0, a.number("threshold", 6)); });
  table.add("hardtanh/brelu x",
            [](const Arguments& a) { return ops::hardtanh(a["x"], a.number("t_min", 0), a.number("t_max", 24)); });
  table.add("leaky_relu x .negative_slope=alpha",
            [](const Arguments& a) { return ops::leakyRelu(a["x"], a.number("negative_slope", 0.02)); });
  table.add("prelu x alpha", prelu);
  table.add("hardswish/hard_swish x", hardswish);
  table.add("hardsigmoid/hard_sigmoid x", [](const Arguments& a) {
    return ops::hardtanh(a["x"] * a.number("slope", 0.2) + a.number("offset", 0.5), 0, 1);
  });
  table.add("swish x ~silu", [](const Arguments& a) {
    const double beta = a.number("beta", 1);
    return beta == 1 ? ops::silu(a["x"]) : a["x"] * ops::sigmoid(a["x"] * beta);
  });
  table.add("swiglu x y", [](const Arguments& a) {
    if (a.has("y")) return ops::silu(a["x"]) * a["y"];
    const int64_t half = a["x"].size(-1) / 2;
    const Tensors halves = ops::split(a["x"], -1, {half, half});
    return ops::silu(halves[0]) * halves[1];
  });
  table.add("elu x", [](const Arguments& a) { return ops::elu(a["x"], a.number("alpha", 1)); });
  table.add("celu x", [](const Arguments& a) { return ops::elu(a["x"], a.number("alpha"), 1, 1 / a.number("alpha")); });
  table.add("selu x", [](const Arguments& a) { return ops::elu(a["x"], a.number("alpha"), a.number("scale")); });
  table.add("softplus x",
            [](const Arguments& a) { return ops::softplus(a["x"], a.number("beta", 1), a.number("threshold", 20)); });
  table.add("hardshrink/hard_shrink x",
            [](const Arguments& a) { return ops::hardshrink(a["x"], a.number("threshold")); });
  table.add("softshrink x .threshold=lambda",
            [](const Arguments& a) { return ops::softshrink(a["x"], a.number("threshold")); });
  table.add("thresholded_relu x ~threshold",
            [](const Arguments& a) { return ops::threshold(a["x"], a.number("threshold"), a.number("value", 0)); });
  table.add("stanh x",
            [](const Arguments& a) { return ops::tanh(a["x"] * a.number("scale_a")) * a.number("scale_b"); });
  table.add("softmax x", [](const Arguments& a) { return ops::softmax(a["x"], a.integer("axis", -1)); });
  table.add("log_softmax x", [](const Arguments& a) { return ops::logSoftmax(a["x"], a.integer("axis", -1)); });
}

}  // namespace hookscope::paddle
