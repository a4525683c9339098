#include "core/base/error.h"
#include "core/formats/pt2/aten_tensor.h"
#include "core/ops/activations.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"

namespace hookscope::pt2 {
namespace {

constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluScale = 1.0507009873554805;

Tensor gelu(const Arguments& a) {
  const std::string form = a.text("approximate", "none");
  if (form != "none" && form != "tanh") fail("approximate must be none or tanh, not {}", form);
  return form == "tanh" ? ops::geluTanh(a["self"]) : ops::gelu(a["self"]);
}

/// The weights belong to the channels, which are axis 1.
Tensor prelu(const Arguments& a) {
  Shape shape(a["self"].rank(), 1);
  if (shape.size() > 1) shape[1] = -1;
  return ops::prelu(a["self"], ops::reshape(a["weight"], shape));
}

Tensor rrelu(const Arguments& a) {
  const Tensor x = a["self"];
  const double lower = a.number("lower", 1 / 8.0);
  const double upper = a.number("upper", 1 / 3.0);
  if (!a.flag("training", false)) return ops::leakyRelu(x, (lower + upper) / 2);
  return ops::prelu(x, ops::randomUniform(x.shape(), a.seed(), x.dtype()) * (upper - lower) + lower);
}

}  // namespace

void addActivations(AtenTable& table) {
  addUnary(table, {"relu"}, ops::relu);
  addUnary(table, {"relu6"}, [](const Tensor& x) { return ops::hardtanh(x, 0, 6); });
  addUnary(table, {"sigmoid", "special_expit"}, ops::sigmoid);
  addUnary(table, {"silu"}, ops::silu);
  addUnary(table, {"mish"}, ops::mish);
  addUnary(table, {"hardsigmoid"}, ops::hardsigmoid);
  addUnary(table, {"hardswish"}, ops::hardswish);
  addUnary(table, {"log_sigmoid"}, ops::logSigmoid);
  addUnary(table, {"selu"}, [](const Tensor& x) { return ops::elu(x, kSeluAlpha, kSeluScale); });
  table.add("gelu", gelu);
  table.add("prelu", prelu);
  table.add("_prelu_kernel", [](const Arguments& a) { return ops::prelu(a["self"], a["weight"]); });
  table.add("rrelu", rrelu);
  table.add("leaky_relu",
            [](const Arguments& a) { return ops::leakyRelu(a["self"], a.number("negative_slope", 0.01)); });
  table.add("elu", [](const Arguments& a) {
    return ops::elu(a["self"], a.number("alpha", 1), a.number("scale", 1), a.number("input_scale", 1));
  });
  table.add("celu",
            [](const Arguments& a) { return ops::elu(a["self"], a.number("alpha", 1), 1, 1 / a.number("alpha", 1)); });
  table.add("softplus", [](const Arguments& a) {
    return ops::softplus(a["self"], a.number("beta", 1), a.number("threshold", 20));
  });
  table.add("hardtanh", [](const Arguments& a) {
    return ops::hardtanh(a["self"], a.number("min_val", -1), a.number("max_val", 1));
  });
  table.add("hardshrink", [](const Arguments& a) { return ops::hardshrink(a["self"], a.number("lambd", 0.5)); });
  table.add("softshrink", [](const Arguments& a) { return ops::softshrink(a["self"], a.number("lambd", 0.5)); });
  table.add("threshold",
            [](const Arguments& a) { return ops::threshold(a["self"], a.number("threshold"), a.number("value")); });
  table.add("glu", [](const Arguments& a) { return ops::glu(a["self"], a.integer("dim", -1)); });
}

}  // namespace hookscope::pt2
