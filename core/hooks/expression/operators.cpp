#include "core/hooks/expression/operators.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/error.h"
#include "core/hooks/expression/strings.h"
#include "core/hooks/expression/values.h"
#include "core/ops/elementwise.h"
#include "core/ops/matmul.h"

namespace hookscope::expression {
namespace {

bool isPythonFloat(const Object& value) { return std::holds_alternative<double>(value.constant); }
bool isBitwise(std::string_view symbol) { return symbol == "&" || symbol == "|" || symbol == "^"; }

Error cannotApply(std::string_view symbol, const Object& left, const Object& right) {
  Error problem = error("\"{}\" cannot be applied to {} and {}", symbol, describe(left), describe(right));
  if (!left.items.empty() || !right.items.empty()) return problem.withHint("Pick one item, as with [0].");
  if (symbol == "^") return problem.withHint("Write \"**\" for a power.");
  if (isBitwise(symbol)) return problem.withHint("Comparisons need brackets around them: (a > 0) & (b > 0).");
  return problem;
}

std::optional<int64_t> integerPower(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1 && __builtin_mul_overflow(result, base, &result)) return std::nullopt;
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return std::nullopt;
  }
  return result;
}

/// Nothing where the answer is a float, or does not fit in 64 bits and so becomes one.
std::optional<int64_t> integerArithmetic(std::string_view symbol, int64_t a, int64_t b) {
  int64_t result = 0;
  if (symbol == "+" && !__builtin_add_overflow(a, b, &result)) return result;
  if (symbol == "-" && !__builtin_sub_overflow(a, b, &result)) return result;
  if (symbol == "*" && !__builtin_mul_overflow(a, b, &result)) return result;
  if (symbol == "**" && b >= 0) return integerPower(a, b);
  if (symbol == "&") return a & b;
  if (symbol == "|") return a | b;
  if (symbol == "^") return a ^ b;
  if ((symbol != "//" && symbol != "%") || (a == INT64_MIN && b == -1)) return std::nullopt;
  const bool roundsUp = a % b != 0 && (a < 0) != (b < 0);
  return symbol == "//" ? a / b - (roundsUp ? 1 : 0) : a % b + (roundsUp ? b : 0);
}

double floatArithmetic(std::string_view symbol, double a, double b) {
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol == "/") return a / b;
  if (symbol == "**") return std::pow(a, b);
  const double rest = std::fmod(a, b);
  const bool roundsUp = rest != 0 && (rest < 0) != (b < 0);
  if (symbol == "%") return roundsUp ? rest + b : rest;
  return std::round((a - rest) / b) - (roundsUp ? 1 : 0);
}

Constant pythonArithmetic(std::string_view symbol, const Object& left, const Object& right) {
  const double a = toNumber(left, "an operand");
  const double b = toNumber(right, "an operand");
  const bool divides = symbol == "/" || symbol == "//" || symbol == "%";
  if ((divides && b == 0) || (symbol == "**" && a == 0 && b < 0)) fail("division by zero");
  if (!isPythonFloat(left) && !isPythonFloat(right)) {
    if (const auto result = integerArithmetic(symbol, toInteger(left, "an operand"), toInteger(right, "an operand"))) {
      const bool bothBool = std::holds_alternative<bool>(left.constant) && std::holds_alternative<bool>(right.constant);
      return isBitwise(symbol) && bothBool ? Constant(*result != 0) : Constant(*result);
    }
  }
  if (isBitwise(symbol) || symbol == "@") throw cannotApply(symbol, left, right);
  return floatArithmetic(symbol, a, b);
}

Tensor matrixProduct(const Tensor& a, const Tensor& b) {
  const DType dtype = promoteTypes(a.dtype(), b.dtype());
  return ops::matmul(ops::cast(a, dtype), ops::cast(b, dtype));
}

Tensor tensorArithmetic(std::string_view symbol, const Object& left, const Object& right) {
  static const std::map<std::string_view, Tensor (*)(const Tensor&, const Tensor&)> kOps{
      {"+", ops::add},          {"-", ops::sub},        {"*", ops::mul},     {"/", ops::div},
      {"//", ops::floorDivide}, {"%", ops::remainder},  {"**", ops::pow},    {"&", ops::bitwiseAnd},
      {"|", ops::bitwiseOr},    {"^", ops::bitwiseXor}, {"@", matrixProduct}};
  const Tensor a = toTensor(left, right);
  const Tensor b = toTensor(right, left);
  if (isBitwise(symbol) && (isFloat(a.dtype()) || isFloat(b.dtype()))) throw cannotApply(symbol, left, right);
  return rounded([&] { return kOps.at(symbol)(a, b); });
}

template <class T>
bool compareAs(ops::Comparison comparison, T a, T b) {
  switch (comparison) {
    case ops::Comparison::Equal:
      return a == b;
    case ops::Comparison::NotEqual:
      return a != b;
    case ops::Comparison::Less:
      return a < b;
    case ops::Comparison::LessEqual:
      return a <= b;
    case ops::Comparison::Greater:
      return a > b;
    default:
      return a >= b;
  }
}

bool isEqual(const Object& left, const Object& right) {
  return truthOf(applyComparison("==", present(left), present(right)));
}

/// For two values that are not both numbers or tensors.
bool isAlike(const Object& left, const Object& right) {
  if (left.kind != right.kind) return false;
  if (!left.isConstant()) return std::ranges::equal(left.items, right.items, isEqual);
  const auto isDType = [](const Object& value) { return std::holds_alternative<DType>(value.constant); };
  if ((isDType(left) || isDType(right)) && !left.isNone() && !right.isNone()) return toDType(left) == toDType(right);
  return left.constant == right.constant;
}

bool contains(const Object& container, const Object& item) {
  const auto* text = std::get_if<std::string>(&item.constant);
  if (container.kind == TreeKind::Dict) return text != nullptr && container.find(*text) != nullptr;
  if (container.kind == TreeKind::List) {
    return std::ranges::any_of(container.items, [&](const Object& candidate) { return isEqual(item, candidate); });
  }
  const auto* whole = std::get_if<std::string>(&container.constant);
  if (whole != nullptr && text != nullptr) return whole->find(*text) != std::string::npos;
  throw error("\"in\" looks in a list, a dict or a string, not in {}", describe(container))
      .withHint("For a tensor, write any(x == value).");
}

bool isIdentical(const Object& left, const Object& right) {
  if (left.isLeaf() && right.isLeaf()) return left.leaf.isSameAs(right.leaf);
  return left.isConstant() && right.isConstant() && left.constant == right.constant;
}

}  // namespace

Object applyUnary(std::string_view symbol, const Object& operand) {
  if (symbol == "not") return Object::literal(!truthOf(operand));
  const Tensor x = toTensor(operand);
  if (symbol == "+") return operand;
  if (symbol == "~" && isFloat(x.dtype())) fail("\"~\" needs booleans or integers, not {}", describe(operand));
  if (!isPythonNumber(operand))
    return Object::of(rounded([&] { return symbol == "-" ? ops::neg(x) : ops::bitwiseNot(x); }));
  if (symbol == "~") return Object::literal(~toInteger(operand, "an operand"));
  return Object::literal(pythonArithmetic("*", operand, Object::literal(int64_t{-1})));
}

Object applyBinary(std::string_view symbol, const Object& left, const Object& right) {
  if (isPythonNumber(left) && isPythonNumber(right)) return Object::literal(pythonArithmetic(symbol, left, right));
  if (symbol == "+" && stringIn(left) != nullptr && stringIn(right) != nullptr)
    return concatenated(*stringIn(left), *stringIn(right));
  if (left.isLeaf() || right.isLeaf()) return Object::of(tensorArithmetic(symbol, left, right));
  if (symbol != "+" || left.kind != TreeKind::List || right.kind != TreeKind::List)
    throw cannotApply(symbol, left, right);
  Object joined = Object::list(left.items);
  joined.items.insert(joined.items.end(), right.items.begin(), right.items.end());
  return joined;
}

Object applyUpdate(std::string_view symbol, const Object& left, const Object& right) {
  Object result = applyBinary(symbol, left, right);
  if (!left.isLeaf() || left.leaf.rank() == 0) return result;
  if (result.leaf.shape() != left.leaf.shape() || (isFloat(result.leaf.dtype()) && !isFloat(left.leaf.dtype()))) {
    throw error("\"{}=\" gives {}, which does not fit in {}", symbol, describe(result), describe(left))
        .withHint(fmt::format("Write \"x = x {} y\" to replace the tensor.", symbol));
  }
  return Object::of(rounded([&] { return ops::cast(result.leaf, left.leaf.dtype()); }));
}

Object applyComparison(std::string_view symbol, const Object& left, const Object& right) {
  if (symbol == "is" || symbol == "is not") return Object::literal(isIdentical(left, right) == (symbol == "is"));
  if (symbol == "in" || symbol == "not in") return Object::literal(contains(right, left) == (symbol == "in"));

  using enum ops::Comparison;
  static const std::map<std::string_view, ops::Comparison> kComparisons{
      {"==", Equal}, {"!=", NotEqual}, {"<", Less}, {"<=", LessEqual}, {">", Greater}, {">=", GreaterEqual}};
  const ops::Comparison comparison = kComparisons.at(symbol);
  if (isPythonNumber(left) && isPythonNumber(right)) {
    return Object::literal(isPythonFloat(left) || isPythonFloat(right)
                               ? compareAs(comparison, toNumber(left, "an operand"), toNumber(right, "an operand"))
                               : compareAs(comparison, toInteger(left, "an operand"), toInteger(right, "an operand")));
  }
  if ((left.isLeaf() || right.isLeaf()) && !left.isNone() && !right.isNone()) {
    return Object::of(ops::compare(toTensor(left, right), comparison, toTensor(right, left)));
  }
  if (comparison != Equal && comparison != NotEqual) throw cannotApply(symbol, left, right);
  return Object::literal(isAlike(left, right) == (comparison == Equal));
}

}  // namespace hookscope::expression
