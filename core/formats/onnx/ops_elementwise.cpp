#include <cmath>

#include "core/formats/onnx/families.h"
#include "core/ops/activations.h"
#include "core/ops/matmul.h"
#include "core/ops/unary.h"

namespace hookscope::onnx {
namespace {

void addUnaryOps(OpTable& table) {
  struct Row {
    const char* type;
    const char* canonical;
    UnaryFunction run;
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
      return ops::bitwiseAnd(ops::equal(a["X"], Tensor::number(infinity)), Tensor::boolean(a.flag(wanted, true)));
    };
    return ops::bitwiseOr(is("detect_negative", -HUGE_VAL), is("detect_positive", HUGE_VAL));
  });
}

Tensor divide(const Tensor& a, const Tensor& b) { return isFloat(a.dtype()) ? a / b : ops::truncDivide(a, b); }

/// The result has the base's dtype, whatever the exponent's.
Tensor power(const Tensor& base, const Tensor& exponent) {
  const bool isMixed = !isFloat(base.dtype()) && isFloat(exponent.dtype());
  return ops::castUnrounded(ops::pow(isMixed ? ops::cast(base, DType::Float64) : base, exponent), base.dtype());
}

Tensor folded(const Arguments& a, BinaryFunction combine) {
  Tensor result = a.input(0);
  for (size_t i = 1; i < a.inputCount(); ++i) result = combine(result, a.input(i));
  return result;
}

void addBinaryOps(OpTable& table) {
  struct Row {
    const char* type;
    const char* canonical;
    BinaryFunction run;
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

}  // namespace

void addElementwiseOps(OpTable& table) {
  addUnaryOps(table);
  addBinaryOps(table);
}

}  // namespace hookscope::onnx
