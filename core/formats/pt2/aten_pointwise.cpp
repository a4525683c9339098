#include <cmath>
#include <numbers>

#include "core/base/error.h"
#include "core/formats/pt2/aten_tensor.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/reduce.h"
#include "core/ops/special.h"
#include "core/ops/unary.h"

namespace hookscope::pt2 {
namespace {

Tensor truth(const Tensor& x) { return ops::cast(x, DType::Bool); }

template <Comparison Kind>
Tensor compared(const Tensor& a, const Tensor& b) {
  return ops::compare(a, Kind, b);
}

Tensor divide(const Arguments& a) {
  const std::string mode = a.text("rounding_mode", "");
  if (mode.empty()) return a["self"] / a["other"];
  if (mode != "floor" && mode != "trunc") fail("rounding_mode must be floor or trunc, not {}", mode);
  return (mode == "floor" ? ops::floorDivide : ops::truncDivide)(a["self"], a["other"]);
}

Tensor roundToDecimals(const Arguments& a) {
  const double decimals = a.number("decimals", 0);
  const double scale = std::pow(10.0, std::abs(decimals));
  if (decimals == 0) return ops::round(a["self"]);
  return decimals > 0 ? ops::round(a["self"] * scale) / scale : ops::round(a["self"] / scale) * scale;
}

Tensor nanToNum(const Arguments& a) {
  const double largest = limitsOf(a["self"].dtype()).largest;
  return ops::nanToNum(a["self"], a.number("nan", 0), a.number("posinf", largest), a.number("neginf", -largest));
}

Tensor isClose(const Arguments& a) {
  return ops::isClose(a["self"], a["other"], a.number("rtol", 1e-5), a.number("atol", 1e-8),
                      a.flag("equal_nan", false));
}

/// maximum() or minimum(), but a NaN loses and `a` wins a tie.
template <Comparison Wins>
Tensor preferNumbers(const Tensor& a, const Tensor& b) {
  return ops::where(ops::bitwiseOr(ops::compare(a, Wins, b), ops::isNan(b)), a, b);
}

Tensor valueOr1(const Arguments& a) { return a.has("value") ? a["value"] : Tensor::integer(1); }

void addArithmetic(AtenTable& table) {
  table.add("add", [](const Arguments& a) { return a["self"] + timesAlpha(a, a["other"]); });
  table.add({"sub", "subtract"}, [](const Arguments& a) { return a["self"] - timesAlpha(a, a["other"]); });
  table.add("rsub", [](const Arguments& a) { return a["other"] - timesAlpha(a, a["self"]); });
  addBinary(table, {"mul", "multiply"}, ops::mul);
  table.add({"div", "divide", "true_divide"}, divide);
  addBinary(table, {"floor_divide"}, ops::floorDivide);
  addBinary(table, {"remainder"}, ops::remainder);
  addBinary(table, {"fmod"}, ops::fmod);
  table.add("pow", [](const Arguments& a) { return ops::pow(a["self"], a["exponent"]); });
  table.add("float_power", [](const Arguments& a) {
    return ops::pow(ops::cast(a["self"], DType::Float64), ops::cast(a["exponent"], DType::Float64));
  });
  addUnary(table, {"square"}, [](const Tensor& x) { return ops::pow(x, Tensor::integer(2)); });
  table.add("addcmul", [](const Arguments& a) { return a["self"] + valueOr1(a) * a["tensor1"] * a["tensor2"]; });
  table.add("addcdiv", [](const Arguments& a) { return a["self"] + valueOr1(a) * a["tensor1"] / a["tensor2"]; });
  table.add("lerp", [](const Arguments& a) { return ops::lerp(a["self"], a["end"], a["weight"]); });
  addBinary(table, {"ldexp"}, [](const Tensor& x, const Tensor& exponent) { return x * ops::exp2(exponent); });
  addUnary(table, {"neg", "negative"}, ops::neg);
  addUnary(table, {"abs", "absolute"}, ops::abs);
  addUnary(table, {"sign", "sgn"}, ops::sign);
  addBinary(table, {"copysign"}, ops::copySign);
  addUnary(table, {"floor"}, ops::floor);
  addUnary(table, {"ceil"}, ops::ceil);
  addUnary(table, {"trunc", "fix"}, ops::trunc);
  addUnary(table, {"frac"}, [](const Tensor& x) { return x - ops::trunc(x); });
  table.add("round", roundToDecimals);
  addUnary(table, {"deg2rad"}, [](const Tensor& x) { return x * (std::numbers::pi / 180); });
  addUnary(table, {"rad2deg"}, [](const Tensor& x) { return x * (180 / std::numbers::pi); });
}

void addChoices(AtenTable& table) {
  addBinary(table, {"maximum", "max.other"}, ops::maximum);
  addBinary(table, {"minimum", "min.other"}, ops::minimum);
  addBinary(table, {"fmax"}, preferNumbers<Comparison::GreaterEqual>);
  addBinary(table, {"fmin"}, preferNumbers<Comparison::LessEqual>);
  table.add({"clamp", "clip", "clamp_min", "clamp_max"},
            [](const Arguments& a) { return ops::clamp(a["self"], a.optionalTensor("min"), a.optionalTensor("max")); });
  table.add("where", [](const Arguments& a) { return ops::where(a["condition"], a["self"], a["other"]); });
  table.add("nan_to_num", nanToNum);
}

void addFunctions(AtenTable& table) {
  addUnary(table, {"reciprocal"}, ops::reciprocal);
  addUnary(table, {"sqrt"}, ops::sqrt);
  addUnary(table, {"rsqrt"}, ops::rsqrt);
  addUnary(table, {"exp"}, ops::exp);
  addUnary(table, {"exp2", "special_exp2"}, ops::exp2);
  addUnary(table, {"expm1", "special_expm1"}, ops::expm1);
  addUnary(table, {"log"}, ops::log);
  addUnary(table, {"log2"}, ops::log2);
  addUnary(table, {"log10"}, ops::log10);
  addUnary(table, {"log1p", "special_log1p"}, ops::log1p);
  addUnary(table, {"sin"}, ops::sin);
  addUnary(table, {"cos"}, ops::cos);
  addUnary(table, {"tan"}, ops::tan);
  addUnary(table, {"asin", "arcsin"}, ops::asin);
  addUnary(table, {"acos", "arccos"}, ops::acos);
  addUnary(table, {"atan", "arctan"}, ops::atan);
  addUnary(table, {"sinh"}, ops::sinh);
  addUnary(table, {"cosh"}, ops::cosh);
  addUnary(table, {"tanh"}, ops::tanh);
  addUnary(table, {"asinh", "arcsinh"}, ops::asinh);
  addUnary(table, {"acosh", "arccosh"}, ops::acosh);
  addUnary(table, {"atanh", "arctanh"}, ops::atanh);
  addUnary(table, {"sinc", "special_sinc"}, ops::sinc);
  addUnary(table, {"erf", "special_erf"}, ops::erf);
  addUnary(table, {"erfc", "special_erfc"}, ops::erfc);
  addUnary(table, {"erfinv", "special_erfinv"}, ops::erfinv);
  addUnary(table, {"special_ndtr"}, [](const Tensor& x) { return ops::erfc(x / -std::numbers::sqrt2) / 2.0; });
  addUnary(table, {"lgamma", "special_gammaln"}, ops::lgamma);
  addUnary(table, {"digamma", "special_digamma"}, ops::digamma);
  table.add({"logit", "special_logit"}, [](const Arguments& a) {
    return ops::logit(a.has("eps") ? ops::clamp(a["self"], a["eps"], 1.0 - a["eps"]) : a["self"]);
  });
  addBinary(table, {"atan2", "arctan2"}, ops::atan2);
  addBinary(table, {"hypot"}, ops::hypot);
  addBinary(table, {"logaddexp"}, ops::logAddExp);
  addBinary(table, {"xlogy", "special_xlogy"}, ops::xlogy);
}

void addLogic(AtenTable& table) {
  addBinary(table, {"eq"}, compared<Comparison::Equal>);
  addBinary(table, {"ne", "not_equal"}, compared<Comparison::NotEqual>);
  addBinary(table, {"lt", "less"}, compared<Comparison::Less>);
  addBinary(table, {"le", "less_equal"}, compared<Comparison::LessEqual>);
  addBinary(table, {"gt", "greater"}, compared<Comparison::Greater>);
  addBinary(table, {"ge", "greater_equal"}, compared<Comparison::GreaterEqual>);
  addBinary(table, {"bitwise_and", "__and__"}, ops::bitwiseAnd);
  addBinary(table, {"bitwise_or", "__or__"}, ops::bitwiseOr);
  addBinary(table, {"bitwise_xor", "__xor__"}, ops::bitwiseXor);
  addBinary(table, {"bitwise_left_shift", "__lshift__"}, ops::shiftLeft);
  addBinary(table, {"bitwise_right_shift", "__rshift__"}, ops::shiftRight);
  addUnary(table, {"bitwise_not"}, ops::bitwiseNot);
  addUnary(table, {"logical_not"}, ops::logicalNot);
  addBinary(table, {"logical_and"},
            [](const Tensor& a, const Tensor& b) { return ops::bitwiseAnd(truth(a), truth(b)); });
  addBinary(table, {"logical_or"}, [](const Tensor& a, const Tensor& b) { return ops::bitwiseOr(truth(a), truth(b)); });
  addBinary(table, {"logical_xor"},
            [](const Tensor& a, const Tensor& b) { return ops::bitwiseXor(truth(a), truth(b)); });
  addUnary(table, {"isnan"}, ops::isNan);
  addUnary(table, {"isinf"}, ops::isInf);
  addUnary(table, {"isfinite"}, ops::isFinite);
  addUnary(table, {"isposinf"}, [](const Tensor& x) { return ops::equal(x, Tensor::number(HUGE_VAL)); });
  addUnary(table, {"isneginf"}, [](const Tensor& x) { return ops::equal(x, Tensor::number(-HUGE_VAL)); });
  addUnary(table, {"signbit"}, ops::signBit);
  table.add("isclose", isClose);
  table.add("isin", [](const Arguments& a) {
    const Tensor matches = ops::equal(ops::unsqueeze(firstOf(a, {"elements", "element"}), -1),
                                      ops::flatten(firstOf(a, {"test_elements", "test_element"})));
    return a.flag("invert", false) ? ops::logicalNot(ops::any(matches, {-1})) : ops::any(matches, {-1});
  });
}

}  // namespace

void addPointwiseOps(AtenTable& table) {
  addArithmetic(table);
  addChoices(table);
  addFunctions(table);
  addLogic(table);
}

}  // namespace hookscope::pt2
