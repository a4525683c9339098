#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/onnx/families.h"
#include "core/ops/activations.h"
#include "core/ops/unary.h"

namespace hookscope::onnx {
namespace {

struct Activation {
  const char* type;
  const char* canonical;  ///< Null for one that only recurrent and fused ops name, or that is an op elsewhere.
  Tensor (*run)(const Tensor& x, double alpha, double beta);
  std::vector<double> defaults;
  const char* betaName = "beta";
};

const std::vector<Activation>& activations() {
  static const std::vector<Activation> all{
      {"Relu", nullptr, [](const Tensor& x, double, double) { return ops::relu(x); }},
      {"Tanh", nullptr, [](const Tensor& x, double, double) { return ops::tanh(x); }},
      {"Sigmoid", nullptr, [](const Tensor& x, double, double) { return ops::sigmoid(x); }},
      {"Affine", nullptr, [](const Tensor& x, double alpha, double beta) { return x * alpha + beta; }, {1, 0}},
      {"ScaledTanh",
       nullptr,
       [](const Tensor& x, double alpha, double beta) { return ops::tanh(x * beta) * alpha; },
       {1, 1}},
      {"Clip",
       nullptr,
       [](const Tensor& x, double low, double high) {
         return ops::clamp(x, Tensor::number(low), Tensor::number(high));
       },
       {-HUGE_VAL, HUGE_VAL}},
      {"Softplus", "softplus", [](const Tensor& x, double, double) { return ops::softplus(x); }},
      {"Softsign", "softsign", [](const Tensor& x, double, double) { return x / (ops::abs(x) + 1.0); }},
      {"LeakyRelu",
       "leaky_relu",
       [](const Tensor& x, double alpha, double) { return ops::leakyRelu(x, alpha); },
       {0.01}},
      {"ThresholdedRelu",
       "threshold",
       [](const Tensor& x, double alpha, double) { return ops::threshold(x, alpha, 0); },
       {1}},
      {"Elu", "elu", [](const Tensor& x, double alpha, double) { return ops::elu(x, alpha); }, {1}},
      {"Celu", "celu", [](const Tensor& x, double alpha, double) { return ops::elu(x, alpha, 1, 1 / alpha); }, {1}},
      {"Selu",
       "selu",
       [](const Tensor& x, double alpha, double gamma) { return ops::elu(x, alpha, gamma); },
       {1.6732632423543772, 1.0507009873554805},
       "gamma"},
      {"HardSigmoid",
       "hardsigmoid",
       [](const Tensor& x, double alpha, double beta) { return ops::hardtanh(x * alpha + beta, 0, 1); },
       {0.2, 0.5}},
      {"Swish", "silu", [](const Tensor& x, double alpha, double) { return x * ops::sigmoid(x * alpha); }, {1}},
      {"com.microsoft.QuickGelu",
       "gelu",
       [](const Tensor& x, double alpha, double) { return x * ops::sigmoid(x * alpha); },
       {1.702}}};
  return all;
}

Tensor withBias(const Arguments& a) { return a.has("bias") ? a["X"] + a["bias"] : a["X"]; }

}  // namespace

std::function<Tensor(const Tensor&)> takeActivation(const std::string& name, std::vector<double>& alphas,
                                                    std::vector<double>& betas) {
  const auto found = std::ranges::find_if(
      activations(), [&](const Activation& each) { return lowerCase(each.type) == lowerCase(name); });
  if (found == activations().end()) unsupported(fmt::format("the activation \"{}\"", name));
  std::vector<double> settings = found->defaults;
  for (size_t i = 0; i < settings.size(); ++i) {
    std::vector<double>& given = i == 0 ? alphas : betas;
    if (given.empty()) continue;
    settings[i] = given.front();
    given.erase(given.begin());
  }
  settings.resize(2);
  return [run = found->run, settings](const Tensor& x) { return run(x, settings[0], settings[1]); };
}

void addActivations(OpTable& table) {
  for (const Activation& activation : activations()) {
    if (activation.canonical == nullptr) continue;
    table.add(activation.type, activation.canonical, "X", [&activation](const Arguments& a) {
      std::vector<double> defaults = activation.defaults;
      defaults.resize(2);
      return activation.run(a["X"], a.number("alpha", defaults[0]), a.number(activation.betaName, defaults[1]));
    });
  }
  table.add("Gelu", "gelu", "X", [](const Arguments& a) {
    return (choice(a, "approximate", {"none", "tanh"}) == 0 ? ops::gelu : ops::geluTanh)(a["X"]);
  });
  table.add("com.microsoft.BiasGelu", "gelu", "X bias", [](const Arguments& a) { return ops::gelu(withBias(a)); });
  table.add("com.microsoft.FastGelu", "gelu", "X bias", [](const Arguments& a) { return ops::geluTanh(withBias(a)); });
  table.add("Shrink", "softshrink", "input", [](const Arguments& a) {
    const Tensor x = a["input"];
    const Tensor isKept = ops::compare(ops::abs(x), Comparison::Greater, Tensor::number(a.number("lambd", 0.5)));
    return ops::castUnrounded(ops::where(isKept, x - ops::sign(x) * a.number("bias", 0.0), Tensor::number(0)),
                              x.dtype());
  });
}

}  // namespace hookscope::onnx
