#include <cmath>
#include <cstdlib>
#include <numeric>

#include "core/base/error.h"
#include "core/formats/paddle/families.h"
#include "core/ops/activations.h"
#include "core/ops/layout.h"
#include "core/ops/special.h"
#include "core/ops/unary.h"

namespace hookscope::paddle {
namespace {

/// A Python number that leaves the dtype of `x` as it is, as Paddle's kernels do by converting it.
Tensor numberFor(const Tensor& x, const Arguments& a, const char* name, double fallback) {
  if (isFloat(x.dtype())) return Tensor::number(a.number(name, fallback));
  return Tensor::integer(a.integer(name, static_cast<int64_t>(fallback)));
}

Tensor truth(const Tensor& x) { return ops::cast(x, DType::Bool); }

/// A legacy `axis` says where the axes of the operand with fewer of them begin; by default they end together.
Tensor aligned(const Tensor& x, const Tensor& other, const Arguments& a) {
  const int64_t axis = a.integer("axis", -1);
  if (axis < 0 || axis >= other.rank() - x.rank()) return x;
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
  constexpr std::pair<const char*, BinaryFunction> kBinary[] = {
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
  constexpr std::pair<const char*, UnaryFunction> kUnary[] = {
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

}  // namespace

void addElementwiseOps(OpTable& table) {
  addArithmetic(table);
  addFunctions(table);
}

}  // namespace hookscope::paddle
