#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/onnx/table.h"
#include "core/ops/activations.h"
#include "core/ops/create.h"
#include "core/ops/cumulative.h"
#include "core/ops/einsum.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/matmul.h"
#include "core/ops/padding.h"
#include "core/ops/rearrange.h"
#include "core/ops/reduce.h"
#include "core/ops/sorting.h"
#include "core/ops/unary.h"

namespace hookscope::onnx {
namespace {

using ops::operator*;
using ops::operator+;
using ops::operator-;
using ops::operator/;
using ops::Comparison;
using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Tensor&, const Tensor&);

constexpr double kInfinity = std::numeric_limits<double>::infinity();

void addUnaryOps(OpTable& table) {
  struct Row {
    const char* type;
    const char* canonical;
    Unary run;
  };
  const Row rows[] = {{"Abs", "abs", ops::abs},
                      {"Acos", "acos", ops::acos},
                      {"Acosh", "acosh", ops::acosh},
                      {"Asin", "asin", ops::asin},
                      {"Asinh", "asinh", ops::asinh},
                      {"Atan", "atan", ops::atan},
                      {"Atanh", "atanh", ops::atanh},
                      {"BitwiseNot", "bitwise_not", ops::bitwiseNot},
                      {"Ceil", "ceil", ops::ceil},
                      {"Cos", "cos", ops::cos},
                      {"Cosh", "cosh", ops::cosh},
                      {"Erf", "erf", ops::erf},
                      {"Exp", "exp", ops::exp},
                      {"Floor", "floor", ops::floor},
                      {"HardSwish", "hardswish", ops::hardswish},
                      {"IsNaN", "isnan", ops::isNan},
                      {"Log", "log", ops::log},
                      {"Mish", "mish", ops::mish},
                      {"Neg", "neg", ops::neg},
                      {"Not", "logical_not", ops::logicalNot},
                      {"Reciprocal", "reciprocal", ops::reciprocal},
                      {"Relu", "relu", ops::relu},
                      {"Round", "round", ops::round},
                      {"Sigmoid", "sigmoid", ops::sigmoid},
                      {"Sign", "sign", ops::sign},
                      {"Sin", "sin", ops::sin},
                      {"Sinh", "sinh", ops::sinh},
                      {"Sqrt", "sqrt", ops::sqrt},
                      {"Tan", "tan", ops::tan},
                      {"Tanh", "tanh", ops::tanh},
                      {"com.microsoft.Gelu", "gelu", ops::gelu}};
  for (const Row& row : rows)
    table.add(row.type, row.canonical, "X", [run = row.run](const Arguments& a) { return run(a["X"]); });
  table.add("IsInf", "isinf", "X", [](const Arguments& a) {
    const auto is = [&](const char* wanted, double infinity) {
      return ops::bitwiseAnd(ops::compare(a["X"], Comparison::Equal, Tensor::number(infinity)),
                             Tensor::boolean(a.flag(wanted, true)));
    };
    return ops::bitwiseOr(is("detect_negative", -kInfinity), is("detect_positive", kInfinity));
  });
}

Tensor divide(const Tensor& a, const Tensor& b) { return isFloat(a.dtype()) ? a / b : ops::truncDivide(a, b); }

/// The result has the base's dtype, whatever the exponent's.
Tensor power(const Tensor& base, const Tensor& exponent) {
  const bool isMixed = !isFloat(base.dtype()) && isFloat(exponent.dtype());
  return ops::castUnrounded(ops::pow(isMixed ? ops::cast(base, DType::Float64) : base, exponent), base.dtype());
}

Tensor folded(const Arguments& a, Binary combine) {
  Tensor result = a.input(0);
  for (size_t i = 1; i < a.inputCount(); ++i) result = combine(result, a.input(i));
  return result;
}

void addBinaryOps(OpTable& table) {
  struct Row {
    const char* type;
    const char* canonical;
    Binary run;
  };
  const Row pairs[] = {{"Add", "add", ops::add},
                       {"Sub", "sub", ops::sub},
                       {"Mul", "mul", ops::mul},
                       {"Div", "div", divide},
                       {"Pow", "pow", power},
                       {"And", "logical_and", ops::bitwiseAnd},
                       {"Or", "logical_or", ops::bitwiseOr},
                       {"Xor", "logical_xor", ops::bitwiseXor},
                       {"BitwiseAnd", "bitwise_and", ops::bitwiseAnd},
                       {"BitwiseOr", "bitwise_or", ops::bitwiseOr},
                       {"BitwiseXor", "bitwise_xor", ops::bitwiseXor},
                       {"PRelu", "prelu", ops::prelu},
                       {"MatMul", "matmul", ops::matmul}};
  for (const Row& row : pairs)
    table.add(row.type, row.canonical, "A B", [run = row.run](const Arguments& a) { return run(a["A"], a["B"]); });
  for (const Row& row :
       {Row{"Sum", "add", ops::add}, Row{"Max", "maximum", ops::maximum}, Row{"Min", "minimum", ops::minimum}}) {
    table.add(row.type, row.canonical, "", [run = row.run](const Arguments& a) { return folded(a, run); });
  }
  table.add("Mean", "mean", "",
            [](const Arguments& a) { return folded(a, ops::add) / static_cast<double>(a.inputCount()); });

  const auto addComparison = [&](const char* type, const char* canonical, Comparison comparison) {
    table.add(type, canonical, "A B",
              [comparison](const Arguments& a) { return ops::compare(a["A"], comparison, a["B"]); });
  };
  addComparison("Equal", "eq", Comparison::Equal);
  addComparison("Less", "lt", Comparison::Less);
  addComparison("LessOrEqual", "le", Comparison::LessEqual);
  addComparison("Greater", "gt", Comparison::Greater);
  addComparison("GreaterOrEqual", "ge", Comparison::GreaterEqual);

  table.add("Mod", "remainder", "A B",
            [](const Arguments& a) { return (a.flag("fmod", false) ? ops::fmod : ops::remainder)(a["A"], a["B"]); });
  table.add("BitShift", "bitwise_left_shift", "X Y", [](const Arguments& a) {
    return (choice(a, "direction", {"LEFT", "RIGHT"}) == 0 ? ops::shiftLeft : ops::shiftRight)(a["X"], a["Y"]);
  });
  table.add("Where", "where", "condition X Y",
            [](const Arguments& a) { return ops::where(a["condition"], a["X"], a["Y"]); });
  table.add("Clip", "clamp", "input min max", [](const Arguments& a) {
    if (!a.has("min") && !a.has("max")) return a["input"];
    return ops::castUnrounded(ops::clamp(a["input"], a.optionalTensor("min"), a.optionalTensor("max")),
                              a["input"].dtype());
  });
}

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
       {-kInfinity, kInfinity}},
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

using Reducer = Tensor (*)(const Tensor&, const Ints&, bool);

/// Over no elements, an extreme is the dtype's opposite end.
template <bool kLargest>
Tensor extreme(const Tensor& x, const Ints& axes, bool keepAxes) {
  if (x.count() > 0) return (kLargest ? ops::amax : ops::amin)(x, axes, keepAxes);
  if (isInteger(x.dtype())) unsupported("the extreme of no integers");
  const double end = x.dtype() == DType::Bool ? static_cast<double>(!kLargest) : (kLargest ? -kInfinity : kInfinity);
  return ops::full(ops::sum(x, axes, keepAxes).shape(), end, x.dtype());
}

void addReductions(OpTable& table) {
  const auto add = [&](const char* type, const char* canonical, Reducer reduce) {
    table.add(type, canonical, "data axes", [reduce](const Arguments& a) {
      const Tensor x = a["data"];
      const Ints axes = a.ints("axes", Ints());
      const Tensor wide = isInteger(x.dtype()) && reduce != extreme<true> && reduce != extreme<false> &&
                                  reduce != ops::sum && reduce != ops::prod
                              ? ops::cast(x, DType::Float64)
                              : x;
      const bool reducesNothing = axes.empty() && a.flag("noop_with_empty_axes", false);
      return ops::castUnrounded(
          reducesNothing ? reduce(ops::unsqueeze(wide, 0), {0}, false) : reduce(wide, axes, a.flag("keepdims", true)),
          x.dtype());
    });
  };
  add("ReduceSum", "sum", ops::sum);
  add("ReduceMean", "mean", ops::mean);
  add("ReduceProd", "prod", ops::prod);
  add("ReduceMax", "amax", extreme<true>);
  add("ReduceMin", "amin", extreme<false>);
  add("ReduceL1", "norm",
      [](const Tensor& x, const Ints& axes, bool keep) { return ops::sum(ops::abs(x), axes, keep); });
  add("ReduceL2", "norm",
      [](const Tensor& x, const Ints& axes, bool keep) { return ops::vectorNorm(x, 2, axes, keep); });
  add("ReduceSumSquare", "sum",
      [](const Tensor& x, const Ints& axes, bool keep) { return ops::sum(x * x, axes, keep); });
  add("ReduceLogSum", "logsumexp",
      [](const Tensor& x, const Ints& axes, bool keep) { return ops::log(ops::sum(x, axes, keep)); });
  add("ReduceLogSumExp", "logsumexp", [](const Tensor& x, const Ints& axes, bool keep) {
    return x.count() > 0 ? ops::logSumExp(x, axes, keep) : extreme<true>(x, axes, keep);
  });
}

Tensor positionOfExtreme(const Arguments& a, Tensor (*find)(const Tensor&, int64_t)) {
  const Tensor x = a["data"];
  const int64_t axis = a.integer("axis", 0);
  const Tensor found = a.flag("select_last_index", false)
                           ? Tensor::integer(x.size(axis) - 1) - find(ops::flip(x, {axis}), axis)
                           : find(x, axis);
  return a.flag("keepdims", true) ? found : ops::squeeze(found, {axis});
}

Tensor accumulated(const Arguments& a, Tensor (*accumulate)(const Tensor&, int64_t), int64_t neutral) {
  const int axis = normalizeAxis(a.integer("axis"), a["x"].rank());
  const auto ordered = [&](const Tensor& x) { return a.flag("reverse", false) ? ops::flip(x, {axis}) : x; };
  Tensor x = ordered(a["x"]);
  if (a.flag("exclusive", false) && x.count() > 0) {
    std::vector<ops::Margin> margins(std::max(x.rank() - axis, 1));
    margins[0] = {1, -1};
    x = ops::pad(x, margins, ops::PadMode::Constant, Tensor::integer(neutral));
  }
  return ops::castUnrounded(ordered(accumulate(x, axis)), x.dtype());
}

void addOrdering(OpTable& table) {
  table.add("ArgMax", "argmax", "data", [](const Arguments& a) { return positionOfExtreme(a, ops::argMax); });
  table.add("ArgMin", "argmin", "data", [](const Arguments& a) { return positionOfExtreme(a, ops::argMin); });
  table.add("CumSum", "cumsum", "x axis", [](const Arguments& a) { return accumulated(a, ops::cumSum, 0); });
  table.add("CumProd", "cumprod", "x axis", [](const Arguments& a) { return accumulated(a, ops::cumProd, 1); });
  table.add("TopK", "topk", "X k", [](const Arguments& a) {
    const int64_t axis = a.integer("axis", -1);
    // Equal values come in the order of their positions.
    const Tensor indices = ops::narrow(ops::argSort(a["X"], axis, a.flag("largest", true)), axis, 0, a.integer("k"));
    return Tensors{ops::gather(a["X"], axis, indices), indices};
  });
}

Tensor gemm(const Arguments& a) {
  const auto factor = [&](const char* name, const char* flag) {
    const Tensor x = withRank(a[name], 2, name);
    return a.flag(flag, false) ? ops::transpose(x, 0, 1) : x;
  };
  return ops::matmulAdd(factor("A", "transA"), factor("B", "transB"), a.optionalTensor("C"), a.number("alpha", 1.0),
                        a.number("beta", 1.0));
}

void addProducts(OpTable& table) {
  table.add("Gemm", "addmm", "A B C", gemm);
  table.add("com.microsoft.FusedGemm", "addmm", "A B C", [](const Arguments& a) {
    std::vector<double> alphas = a.numbers("activation_alpha", std::vector<double>());
    std::vector<double> betas =
        a.numbers(a.has("activation_gamma") ? "activation_gamma" : "activation_beta", std::vector<double>());
    return takeActivation(a.text("activation"), alphas, betas)(gemm(a));
  });
  table.add("com.microsoft.FusedMatMul", "matmul", "A B", [](const Arguments& a) {
    const auto factor = [&](const std::string& name) {
      const Tensor x = a.flag("transBatch" + name, false) ? ops::moveAxis(a[name], 0, -2) : a[name];
      return a.flag("trans" + name, false) && x.rank() > 1 ? ops::transpose(x, -1, -2) : x;
    };
    return ops::matmulAdd(factor("A"), factor("B"), {}, a.number("alpha", 1.0));
  });
  table.add("Einsum", "einsum", "", [](const Arguments& a) {
    Tensors operands;
    for (size_t i = 0; i < a.inputCount(); ++i) operands.push_back(a.input(i));
    return ops::einsum(a.text("equation"), operands);
  });
}

/// 2π k n / size, as [count, size].
Tensor phases(int64_t count, int64_t size) {
  const Tensor turns =
      ops::remainder(ops::positions({count, 1}) * ops::positions({size}), Tensor::integer(std::max<int64_t>(size, 1)));
  return ops::cast(turns, DType::Float64) * (2 * std::numbers::pi / static_cast<double>(size));
}

/// The Fourier transform of […, size, 1 or 2] as a product, which is differentiable and quick enough for frames.
Tensor fourier(const Tensor& x, bool isOneSided, bool isInverse) {
  constexpr int64_t kLongest = 8192;
  const int64_t size = x.size(-2);
  if (size > kLongest) unsupported(fmt::format("a Fourier transform of more than {} points", kLongest));
  if (x.size(-1) != 1 && x.size(-1) != 2)
    fail("the last axis of shape {} must hold a real or a complex number", toString(x.shape()));
  // A plain product adds up more rounding errors than an FFT, so it runs in float64 while that is cheap.
  const bool isCheap = x.count() * size < (1 << 26);
  const DType working = isCheap || x.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  const Tensor angles = phases(isOneSided ? size / 2 + 1 : size, size) * (isInverse ? 1.0 : -1.0);
  const auto times = [&](int part, Unary wave) {
    return ops::linear(ops::cast(ops::select(x, -1, part), working), ops::cast(wave(angles), working), {});
  };
  Tensor real = times(0, ops::cos);
  Tensor imaginary = times(0, ops::sin);
  if (x.size(-1) == 2) {
    real = real - times(1, ops::sin);
    imaginary = imaginary + times(1, ops::cos);
  }
  return ops::castUnrounded(ops::stack({real, imaginary}, -1) / (isInverse ? static_cast<double>(size) : 1.0),
                            x.dtype());
}

void addSignalOps(OpTable& table) {
  table.add("DFT", "fft_fft", "input dft_length axis", [](const Arguments& a, const Usage& usage) {
    const int axis = normalizeAxis(a.integer("axis", usage.opset < 20 ? 1 : -2), a["input"].rank());
    if (a.flag("onesided", false) && a.flag("inverse", false)) unsupported("an inverse DFT that is one-sided");
    const Tensor x = ops::moveAxis(a["input"], axis, -2);
    const Tensor fitted = ops::pad(x, {{0, a.integer("dft_length", x.size(-2)) - x.size(-2)}, {}});
    return ops::moveAxis(fourier(fitted, a.flag("onesided", false), a.flag("inverse", false)), -2, axis);
  });
  table.add("STFT", "stft", "signal frame_step window frame_length", [](const Arguments& a) {
    const Tensor signal =
        a["signal"].rank() == 2 ? ops::unsqueeze(a["signal"], -1) : withRank(a["signal"], 3, "signal");
    const int64_t length = a.has("frame_length") ? a.integer("frame_length") : a["window"].count();
    const Tensor frames = ops::slidingWindows(signal, 1, length, a.integer("frame_step"));
    return fourier(ops::transpose(a.has("window") ? frames * a["window"] : frames, -1, -2), a.flag("onesided", true),
                   false);
  });
  const auto addWindow = [&](const char* type, const char* canonical, double level, double first, double second) {
    table.add(type, canonical, "size", [=](const Arguments& a) {
      const int64_t size = a.integer("size");
      const auto period = static_cast<double>(a.flag("periodic", true) ? size : size - 1);
      const Tensor angles = ops::cast(ops::positions({size}), DType::Float64) * (2 * std::numbers::pi / period);
      return ops::cast(ops::cos(angles * 2.0) * second - ops::cos(angles) * first + level,
                       a.dtype("dtype").value_or(DType::Float32));
    });
  };
  addWindow("HannWindow", "hann_window", 0.5, 0.5, 0);
  addWindow("HammingWindow", "hamming_window", 25.0 / 46, 21.0 / 46, 0);
  addWindow("BlackmanWindow", "blackman_window", 0.42, 0.5, 0.08);
}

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

void addMathOps(OpTable& table) {
  addUnaryOps(table);
  addBinaryOps(table);
  addActivations(table);
  addReductions(table);
  addOrdering(table);
  addProducts(table);
  addSignalOps(table);
}

}  // namespace hookscope::onnx
