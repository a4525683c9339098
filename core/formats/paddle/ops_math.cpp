#include <cmath>
#include <numeric>

#include "core/base/error.h"
#include "core/formats/paddle/op_table.h"
#include "core/ops/activations.h"
#include "core/ops/create.h"
#include "core/ops/cumulative.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/rearrange.h"
#include "core/ops/reduce.h"
#include "core/ops/softmax.h"
#include "core/ops/sorting.h"
#include "core/ops/special.h"
#include "core/ops/unary.h"

namespace hookscope::paddle {
namespace {

using ops::Comparison;
using ops::operator*;
using ops::operator+;
using ops::operator-;
using ops::operator/;

using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Tensor&, const Tensor&);
using Reduction = Tensor (*)(const Tensor&, const Ints&, bool);

/// A Python number that leaves the dtype of `x` as it is, as Paddle's kernels do by converting it.
Tensor numberFor(const Tensor& x, const Arguments& a, const char* name, double fallback) {
  if (isFloat(x.dtype())) return Tensor::number(a.number(name, fallback));
  return Tensor::integer(a.integer(name, static_cast<int64_t>(fallback)));
}

Tensor truth(const Tensor& x) { return ops::cast(x, DType::Bool); }

/// A legacy `axis` says where the axes of the operand with fewer of them begin; by default they end together.
Tensor aligned(const Tensor& x, const Tensor& other, const Arguments& a) {
  const int64_t axis = a.integer("axis", -1);
  if (axis < 0 || x.rank() + axis >= other.rank()) return x;
  Shape shape = x.shape();
  shape.resize(other.rank() - axis, 1);
  return ops::reshape(x, shape);
}

template <Comparison kComparison>
Tensor compared(const Tensor& x, const Tensor& y) {
  return ops::compare(x, kComparison, y);
}

Tensor divide(const Tensor& x, const Tensor& y) {
  return isFloat(x.dtype()) || isFloat(y.dtype()) ? ops::div(x, y) : ops::truncDivide(x, y);
}

Tensor scale(const Arguments& a) {
  const Tensor x = a["x"];
  const Tensor factor = numberFor(x, a, "scale", 1);
  const Tensor bias = numberFor(x, a, "bias", 0);
  if (bias.item() == 0) return x * factor;
  return a.flag("bias_after_scale", true) ? x * factor + bias : (x + bias) * factor;
}

/// A legacy file has it as text.
double tolerance(const Arguments& a, const char* name) {
  const Object* given = a.find(name);
  const auto* text = given == nullptr ? nullptr : std::get_if<std::string>(&given->constant);
  return text == nullptr ? a.number(name) : std::strtod(text->c_str(), nullptr);
}

void addArithmetic(OpTable& table) {
  constexpr std::pair<const char*, Binary> kBinary[] = {
      {"add/elementwise_add", ops::add},
      {"subtract/elementwise_sub ~sub", ops::sub},
      {"multiply/elementwise_mul ~mul", ops::mul},
      {"divide/elementwise_div ~div", divide},
      {"floor_divide/elementwise_floordiv", ops::floorDivide},
      {"remainder/elementwise_mod", ops::remainder},
      {"elementwise_pow ~pow", ops::pow},
      {"maximum/elementwise_max", ops::maximum},
      {"minimum/elementwise_min", ops::minimum},
      {"equal ~eq", compared<Comparison::Equal>},
      {"not_equal ~ne", compared<Comparison::NotEqual>},
      {"less_than ~lt", compared<Comparison::Less>},
      {"less_equal ~le", compared<Comparison::LessEqual>},
      {"greater_than ~gt", compared<Comparison::Greater>},
      {"greater_equal ~ge", compared<Comparison::GreaterEqual>},
      {"bitwise_and", ops::bitwiseAnd},
      {"bitwise_or", ops::bitwiseOr},
      {"bitwise_xor", ops::bitwiseXor},
      {"logical_and", [](const Tensor& x, const Tensor& y) { return ops::bitwiseAnd(truth(x), truth(y)); }},
      {"logical_or", [](const Tensor& x, const Tensor& y) { return ops::bitwiseOr(truth(x), truth(y)); }},
      {"logical_xor", [](const Tensor& x, const Tensor& y) { return ops::bitwiseXor(truth(x), truth(y)); }}};
  for (const auto& [names, function] : kBinary) {
    table.add(std::string(names) + " x y", [apply = function](const Arguments& a) {
      return apply(aligned(a["x"], a["y"], a), aligned(a["y"], a["x"], a));
    });
  }
  table.add("atan2 x=X1 y=X2", [](const Arguments& a) { return ops::atan2(a["x"], a["y"]); });
  table.add("scale x *scale=ScaleTensor ~mul", scale);
  table.add("increment x .value=step ~add",
            [](const Arguments& a) { return a["x"] + numberFor(a["x"], a, "value", 1); });
  table.add("pow x .y=FactorTensor=factor",
            [](const Arguments& a) { return ops::pow(a["x"], numberFor(a["x"], a, "y", 1)); });
  table.add("add_n/sum inputs=X ~add", [](const Arguments& a) {
    const Tensors terms = a.tensors("inputs");
    if (terms.empty()) fail("it has nothing to add");
    return std::accumulate(terms.begin() + 1, terms.end(), terms[0], ops::add);
  });
  table.add("clip x *min *max ~clamp", [](const Arguments& a) {
    const Tensor x = a["x"];
    return ops::castUnrounded(ops::clamp(x, Tensor::number(a.number("min")), Tensor::number(a.number("max"))),
                              x.dtype());
  });
  table.add("lerp x y weight", [](const Arguments& a) { return ops::lerp(a["x"], a["y"], a["weight"]); });
  table.add("where condition x y", [](const Arguments& a) { return ops::where(a["condition"], a["x"], a["y"]); });
  table.add("isclose x=Input y=Other *rtol *atol", [](const Arguments& a) {
    return ops::isClose(a["x"], a["y"], tolerance(a, "rtol"), tolerance(a, "atol"), a.flag("equal_nan", false));
  });
}

/// Halves go away from zero in Paddle 2, and to the even neighbour in Paddle 3.
Tensor roundAwayFromZero(const Tensor& x) {
  const Tensor whole = ops::trunc(x);
  return whole + ops::trunc((x - whole) * 2);
}

void addFunctions(OpTable& table) {
  constexpr std::pair<const char*, Unary> kUnary[] = {
      {"abs", ops::abs},
      {"exp", ops::exp},
      {"expm1", ops::expm1},
      {"log", ops::log},
      {"log2", ops::log2},
      {"log10", ops::log10},
      {"log1p", ops::log1p},
      {"sqrt", ops::sqrt},
      {"rsqrt", ops::rsqrt},
      {"reciprocal", ops::reciprocal},
      {"square", [](const Tensor& x) { return x * x; }},
      {"sin", ops::sin},
      {"cos", ops::cos},
      {"tan", ops::tan},
      {"asin", ops::asin},
      {"acos", ops::acos},
      {"atan", ops::atan},
      {"sinh", ops::sinh},
      {"cosh", ops::cosh},
      {"tanh", ops::tanh},
      {"asinh", ops::asinh},
      {"acosh", ops::acosh},
      {"atanh", ops::atanh},
      {"erf", ops::erf},
      {"erfinv", ops::erfinv},
      {"lgamma", ops::lgamma},
      {"digamma", ops::digamma},
      {"sign", ops::sign},
      {"floor", ops::floor},
      {"ceil", ops::ceil},
      {"trunc", ops::trunc},
      {"/round", roundAwayFromZero},
      {"logical_not", ops::logicalNot},
      {"bitwise_not", ops::bitwiseNot},
      {"isnan/isnan_v2", ops::isNan},
      {"isinf/isinf_v2", ops::isInf},
      {"isfinite/isfinite_v2", ops::isFinite},
      {"sigmoid", ops::sigmoid},
      {"relu", ops::relu},
      {"silu", ops::silu},
      {"mish", ops::mish},
      {"logsigmoid ~log_sigmoid", ops::logSigmoid},
      {"tanh_shrink", [](const Tensor& x) { return x - ops::tanh(x); }},
      {"softsign", [](const Tensor& x) { return x / (ops::abs(x) + 1); }}};
  for (const auto& [names, function] : kUnary) {
    table.add(std::string(names) + " x", [apply = function](const Arguments& a) { return apply(a["x"]); });
  }
  table.add("round/ x", [](const Arguments& a) {
    const double factor = std::pow(10, a.number("decimals", 0));
    return factor == 1 ? ops::round(a["x"]) : ops::round(a["x"] * factor) / factor;
  });
}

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

Ints reducedAxes(const Arguments& a) { return a.flag("reduce_all", false) ? Ints() : a.ints("axis", Ints()); }

Tensor flattenedIfAsked(const Arguments& a) { return a.flag("flatten", false) ? ops::reshape(a["x"], {-1}) : a["x"]; }

Tensor cumulativeSum(const Arguments& a) {
  const int64_t axis = a.flag("flatten", false) ? 0 : a.integer("axis", -1);
  const auto ordered = [&](const Tensor& x) { return a.flag("reverse", false) ? ops::flip(x, {axis}) : x; };
  Tensor x = ordered(flattenedIfAsked(a));
  if (a.flag("exclusive", false) && x.count() > 0) {
    x = ops::concat({ops::zerosLike(ops::narrow(x, axis, 0, 1)), ops::slice(x, axis, 0, -1)}, axis);
  }
  return ordered(ops::castUnrounded(ops::cumSum(x, axis), x.dtype() == DType::Bool ? DType::Int64 : x.dtype()));
}

void addReductions(OpTable& table) {
  constexpr std::pair<const char*, Reduction> kReductions[] = {
      {"sum/reduce_sum", ops::sum},        {"mean/reduce_mean", ops::mean},     {"prod/reduce_prod", ops::prod},
      {"max/reduce_max ~amax", ops::amax}, {"min/reduce_min ~amin", ops::amin}, {"amax/reduce_amax", ops::amax},
      {"amin/reduce_amin", ops::amin},     {"all/reduce_all", ops::all},        {"any/reduce_any", ops::any},
      {"logsumexp", ops::logSumExp}};
  for (const auto& [names, function] : kReductions) {
    table.add(std::string(names) + " x *axis=dim .keepdim=keep_dim .dtype=out_dtype",
              [reduce = function](const Arguments& a) {
                const std::optional<DType> dtype = a.dtype("dtype");
                return reduce(dtype ? ops::cast(a["x"], *dtype) : a["x"], reducedAxes(a), a.flag("keepdim", false));
              });
  }
  table.add("mean_all/mean x ~mean", [](const Arguments& a) { return ops::mean(a["x"]); });
  table.add("var/ x", [](const Arguments& a) {
    return ops::variance(a["x"], reducedAxes(a), a.number("correction", 1), a.flag("keepdim", false));
  });
  table.add("p_norm x ~linalg_vector_norm", [](const Arguments& a) {
    const Ints axes = a.flag("asvector", false) ? Ints() : a.ints("axis");
    return ops::vectorNorm(a["x"], a.number("porder", 2), axes, a.flag("keepdim", false));
  });
  table.add("frobenius_norm x *axis=dim",
            [](const Arguments& a) { return ops::vectorNorm(a["x"], 2, reducedAxes(a), a.flag("keep_dim", false)); });
  table.add("norm x", [](const Arguments& a) {
    return a["x"] / ops::sqrt(ops::sum(a["x"] * a["x"], a.ints("axis"), true) + a.number("epsilon", 1e-10));
  });
  table.add("cumsum x *axis", cumulativeSum);
  table.add("cumprod x", [](const Arguments& a) {
    if (a.flag("exclusive", false) || a.flag("reverse", false))
      fail("an exclusive or reversed product is not supported");
    return ops::cumProd(a["x"], a.integer("dim"));
  });
}

template <Tensor (*kFind)(const Tensor&, int64_t)>
Tensor positionOfExtreme(const Arguments& a) {
  const bool isFlat = a.flag("flatten", false);
  const int64_t axis = isFlat ? 0 : a.integer("axis");
  Tensor found = kFind(flattenedIfAsked(a), axis);
  if (!a.flag("keepdims", false)) {
    found = ops::squeeze(found, {axis});
  } else if (isFlat) {
    found = ops::reshape(found, Shape(a["x"].rank(), 1));
  }
  return ops::cast(found, a.dtype("dtype").value_or(DType::Int64));
}

void addOrdering(OpTable& table) {
  table.add("argmax/arg_max x *axis", positionOfExtreme<ops::argMax>);
  table.add("argmin/arg_min x *axis", positionOfExtreme<ops::argMin>);
  table.add("argsort x >Out >Indices ~sort", [](const Arguments& a) {
    const int64_t axis = a.integer("axis", -1);
    const Tensor order = ops::argSort(a["x"], axis, a.flag("descending", false));
    return Tensors{ops::gather(a["x"], axis, order), order};
  });
  table.add("topk/top_k_v2,top_k x *k >Out >Indices", [](const Arguments& a) {
    const int64_t axis = a.integer("axis", -1);
    const Tensor order = ops::argTopK(a["x"], axis, a.integer("k"), a.flag("largest", true));
    return Tensors{ops::gather(a["x"], axis, order), order};
  });
}

}  // namespace

void addMathOps(OpTable& table) {
  addArithmetic(table);
  addFunctions(table);
  addActivations(table);
  addReductions(table);
  addOrdering(table);
}

}  // namespace hookscope::paddle
