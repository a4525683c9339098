#include "core/handover/script/translation.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/hooks/expression/functions.h"
#include "core/hooks/expression/values.h"

namespace hookscope::script {
namespace {

using expression::Term;
using Kind = Term::Kind;

// Python's precedences, with those of the operators below between them.
constexpr int kConditional = 1;
constexpr int kOr = 2;
constexpr int kAnd = 3;
constexpr int kNot = 4;
constexpr int kComparison = 5;
constexpr int kSign = 12;
constexpr int kPower = 13;

struct Operator {
  int precedence;
  std::string_view helper;
};
const std::map<std::string, Operator> kOperators{
    {"==", {5, "equal"}},      {"!=", {5, "not_equal"}},     {"<", {5, "less"}},       {"<=", {5, "less_equal"}},
    {">", {5, "greater"}},     {">=", {5, "greater_equal"}}, {"|", {6, "bitwise_or"}}, {"^", {7, "bitwise_xor"}},
    {"&", {8, "bitwise_and"}}, {"+", {10, "add"}},           {"-", {10, "subtract"}},  {"*", {11, "multiply"}},
    {"/", {11, "divide"}},     {"//", {11, "floor_divide"}}, {"%", {11, "remainder"}}, {"@", {11, "matmul"}},
    {"**", {13, "power"}}};

bool isNone(const Term& term) { return term.kind == Kind::Literal && term.value.index() == 0; }
bool isAttribute(const Term& term, std::string_view name) { return term.kind == Kind::Attribute && term.text == name; }
bool isTensorAttribute(const Term& term) {
  return term.kind == Kind::Attribute && isAmong(term.text, "shape dtype ndim T");
}

bool isPosition(const Term& term) {
  if (term.kind == Kind::Unary) return term.text == "-" && isPosition(term.parts[0]);
  return term.kind == Kind::Literal && std::holds_alternative<int64_t>(term.value);
}

/// Positions, forward slices, `None` and `...`, which the frameworks read as NumPy does.
bool isBasicIndex(const Term& term) {
  if (term.kind == Kind::Tuple) {
    return std::ranges::all_of(term.parts,
                               [](const Term& part) { return part.kind != Kind::Tuple && isBasicIndex(part); });
  }
  if (term.kind == Kind::Slice) {
    const auto* step = std::get_if<int64_t>(&term.parts[2].value);
    return isNone(term.parts[2]) || (step != nullptr && *step > 0);
  }
  return term.kind == Kind::Ellipsis || isNone(term) || isPosition(term);
}

std::string helperFor(const std::string& function) {
  if (isAmong(function, "all any max mean min norm std sum")) return function + "_of";
  if (function == "abs") return "absolute";
  if (isAmong(function,
              "absmax argmax argmin astype clip cross_entropy detach exp isfinite isinf isnan len log log_softmax "
              "maximum minimum mse ones_like relu sigmoid softmax sqrt tanh where zeros_like")) {
    return function;
  }
  fail("a script has no {}()", function);
}

}  // namespace

Translator::Translator(Framework framework, const std::vector<std::string>& parameters, bool meetsDicts)
    : framework_(framework),
      meetsDicts_(meetsDicts),
      names_{{"call", {"here.call", kAtom, Sort::Plain}},
             {"step", {"here.step", kAtom, Sort::Plain}},
             {"inputs", {"here.applied.inputs"}}} {
  for (const std::string& parameter : parameters)
    names_[parameter] = {parameter, kAtom, parameter == "key" ? Sort::Plain : Sort::Any};
}

std::string Translator::condition(const std::string& text) { return translate(expression::parseTerm(text)).text; }

std::vector<std::string> Translator::statements(const std::string& text) {
  std::vector<std::string> lines;
  for (const expression::Statement& statement : expression::parseStatements(text)) {
    Code value = translate(statement.value);
    if (!statement.update.empty()) {
      const Code old = translate(statement.targets[0]);
      value = binary(statement.update, old, value);
      if (old.sort == Sort::Any) value = {fmt::format("updated({}, {})", old.text, value.text)};
    }
    if (statement.targets.empty()) lines.push_back(value.text);
    if (statement.targets.size() > 1) {
      const std::string shared = newLocal("assigned");
      lines.push_back(fmt::format("{} = {}", shared, value.text));
      value = {shared, kAtom, value.sort};
    }
    for (const Term& target : statement.targets) assign(target, value, lines);
  }
  return lines;
}

std::string Translator::newLocal(const std::string& wanted) { return *taken_.insert(pythonName(wanted, taken_)).first; }

void Translator::assign(const Term& target, const Code& value, std::vector<std::string>& lines) {
  if (target.kind == Kind::Name) {
    Code& local = names_[target.text];
    if (local.text.empty() || local.text.starts_with("here.")) local.text = newLocal(target.text);
    local.sort = value.sort;
    lines.push_back(fmt::format("{} = {}", local.text, value.text));
  } else if (target.kind == Kind::Tuple || target.kind == Kind::List) {
    const std::string items = newLocal("items");
    lines.push_back(fmt::format("{} = list(parts_of({}).values())", items, value.text));
    for (size_t i = 0; i < target.parts.size(); ++i) assign(target.parts[i], {fmt::format("{}[{}]", items, i)}, lines);
  } else {
    const Code holder = translate(target.parts[0]);
    assign(target.parts[0],
           {fmt::format("replaced({}, {}, {})", holder.text, indexValue(target), value.text), kAtom, holder.sort},
           lines);
  }
}

Translator::Code Translator::translate(const Term& term) {
  switch (term.kind) {
    case Kind::Name:
      return name(term.text);
    case Kind::List:
    case Kind::Tuple:
      return sequence(term);
    case Kind::Unary:
      return unary(term);
    case Kind::Binary:
      return binary(term.text, translate(term.parts[0]), translate(term.parts[1]));
    case Kind::Logical: {
      const int precedence = term.text == "or" ? kOr : kAnd;
      const Code left = translate(term.parts[0]);
      const Code right = translate(term.parts[1]);
      return {fmt::format("{} {} {}", left.within(precedence), term.text, right.within(precedence)), precedence,
              left.sort == right.sort ? left.sort : Sort::List};
    }
    case Kind::Comparison:
      return comparison(term);
    case Kind::Conditional: {
      const Code yes = translate(term.parts[1]);
      const Code no = translate(term.parts[2]);
      return {fmt::format("{} if {} else {}", yes.within(kOr), translate(term.parts[0]).within(kOr), no.text),
              kConditional, yes.sort == no.sort ? yes.sort : Sort::List};
    }
    case Kind::Subscript:
    case Kind::Attribute:
      return access(term);
    case Kind::Call:
      return call(term);
    default: {
      const std::string text = pythonLiteral(term.value, framework_);
      return {text, text.starts_with('-') ? kSign : kAtom, Sort::Plain};
    }
  }
}

Translator::Code Translator::name(const std::string& text) const {
  if (const auto found = names_.find(text); found != names_.end()) return found->second;
  const std::optional<Constant> builtin = expression::builtinNamed(text);
  if (!builtin) fail("a script has no \"{}\"", text);
  return {pythonLiteral(*builtin, framework_), kAtom, Sort::Plain};
}

Translator::Code Translator::sequence(const Term& term) {
  std::vector<std::string> items;
  items.reserve(term.parts.size());
  for (const Term& part : term.parts) items.push_back(translate(part).text);
  const std::string inner = join(items, ", ");
  return {term.kind == Kind::List ? "[" + inner + "]" : "(" + inner + (items.size() == 1 ? ",)" : ")"), kAtom,
          Sort::List};
}

Translator::Code Translator::unary(const Term& term) {
  Code operand = translate(term.parts[0]);
  if (term.text == "not") return {"not " + operand.within(kNot), kNot, Sort::Plain};
  if (term.text == "+") return operand;
  if (operand.sort == Sort::List)
    return {fmt::format("{}({})", term.text == "-" ? "negative" : "invert", operand.text)};
  return {term.text + operand.within(kSign), kSign, operand.sort};
}

Translator::Code Translator::binary(const std::string& symbol, const Code& left, const Code& right) const {
  const auto [precedence, helper] = kOperators.at(symbol);
  const bool hasList = left.sort == Sort::List || right.sort == Sort::List;
  const bool arePlain = left.sort == Sort::Plain && right.sort == Sort::Plain;
  // Paddle does not promote integers and booleans, and has few 16-bit kernels on a CPU.
  if (!arePlain && (hasList || symbol == "@" || framework_ == Framework::Paddle))
    return {fmt::format("{}({}, {})", helper, left.text, right.text), kAtom, hasList ? Sort::List : Sort::Any};
  const bool groupsLeft = precedence != kPower && precedence != kComparison;
  return {fmt::format("{} {} {}", left.within(precedence + (groupsLeft ? 0 : 1)), symbol,
                      right.within(precedence == kPower ? kSign : precedence + 1)),
          precedence, arePlain ? Sort::Plain : Sort::Any};
}

Translator::Code Translator::asDType(const Term& term) {
  if (term.kind == Kind::Literal && std::holds_alternative<std::string>(term.value))
    return {pythonLiteral(expression::toDType(Object::literal(term.value)), framework_), kAtom, Sort::Plain};
  if (term.kind != Kind::Tuple && term.kind != Kind::List) return translate(term);
  std::vector<std::string> items;
  items.reserve(term.parts.size());
  for (const Term& part : term.parts) items.push_back(asDType(part).text);
  return {"[" + join(items, ", ") + "]", kAtom, Sort::List};
}

Translator::Code Translator::comparison(const Term& term) {
  const bool isOfDTypes = std::ranges::any_of(term.parts, [](const Term& part) { return isAttribute(part, "dtype"); });
  const auto side = [&](size_t i) { return isOfDTypes ? asDType(term.parts[i]) : translate(term.parts[i]); };
  Code chain;
  for (size_t i = 0; i < term.comparisons.size(); ++i) {
    const std::string& symbol = term.comparisons[i];
    const Code link = kOperators.contains(symbol) ? binary(symbol, side(i), side(i + 1))
                                                  : Code{fmt::format("{} {} {}", side(i).within(kComparison + 1),
                                                                     symbol, side(i + 1).within(kComparison + 1)),
                                                         kComparison, Sort::Plain};
    chain = i == 0 ? link : Code{chain.text + " and " + link.text, kAnd, std::min(chain.sort, link.sort)};
  }
  return chain;
}

std::string Translator::index(const Term& term) {
  if (term.kind == Kind::Ellipsis) return "...";
  if (term.kind != Kind::Slice && (term.kind != Kind::Tuple || term.parts.empty())) return translate(term).text;
  std::vector<std::string> parts;
  parts.reserve(term.parts.size());
  for (const Term& part : term.parts) {
    if (term.kind == Kind::Slice) {
      parts.push_back(isNone(part) ? "" : translate(part).text);
    } else {
      parts.push_back(part.kind == Kind::Tuple ? translate(part).text : index(part));
    }
  }
  if (term.kind == Kind::Tuple) return join(parts, ", ") + (parts.size() == 1 ? "," : "");
  if (parts.back().empty()) parts.pop_back();
  return join(parts, ":");
}

std::string Translator::indexValue(const Term& access) {
  if (access.kind == Kind::Attribute) return pythonString(access.text);
  const Term& term = access.parts[1];
  return term.kind == Kind::Tuple || term.kind == Kind::Slice ? "at[" + index(term) + "]" : index(term);
}

Translator::Code Translator::access(const Term& term) {
  const Term& holder = term.parts[0];
  if (isAttribute(holder, "shape") && term.kind == Kind::Subscript && isPosition(term.parts[1])) {
    return {fmt::format("{}.shape[{}]", translate(holder.parts[0]).within(kAtom), index(term.parts[1])), kAtom,
            Sort::Plain};
  }
  const Code object = translate(holder);
  if (isAttribute(term, "T")) return {"transposed(" + object.text + ")"};
  if (isAttribute(term, "shape")) return {"list(" + object.within(kAtom) + ".shape)", kAtom, Sort::List};
  if (isTensorAttribute(term)) return {object.within(kAtom) + "." + term.text, kAtom, Sort::Plain};
  if (term.kind == Kind::Subscript) {
    const Term& key = term.parts[1];
    const bool isKeyed = holder.kind == Kind::Name && isAmong(holder.text, "kwargs inputs");
    const bool isByName = key.kind == Kind::Literal && std::holds_alternative<std::string>(key.value);
    const bool mayBeDict = key.kind != Kind::Tuple && (isKeyed || meetsDicts_);
    if (isByName ? isKeyed : object.sort == Sort::Plain || (isBasicIndex(key) && !mayBeDict))
      return {fmt::format("{}[{}]", object.within(kAtom), index(key)), kAtom, object.sort};
  }
  return {fmt::format("item({}, {})", object.text, indexValue(term)), kAtom, object.sort};
}

Translator::Code Translator::call(const Term& term) {
  const expression::Function& function = *term.function;
  const bool isMethod = function.parameters.front() == "text";
  const bool isExtreme = isAmong(function.name, "max min") && term.positionalCount > 1 && !isNone(term.parts[1]);
  std::vector<std::string> arguments;
  bool isNamed = false;
  for (size_t i = isMethod ? 1 : 0; i < term.parts.size(); ++i) {
    const std::string& parameter = function.parameters[i];
    const bool isOptional = i >= function.requiredCount;
    const bool isOmitted = isOptional && isNone(term.parts[i]);
    isNamed = isNamed || isOmitted || (isOptional && !isMethod && i >= term.positionalCount);
    if (isOmitted) continue;
    Code argument = parameter == "dtype" ? asDType(term.parts[i]) : translate(term.parts[i]);
    if (isMethod && term.parts[i].kind == Kind::List) argument.text = "tuple(" + argument.text + ")";
    arguments.push_back((isNamed ? parameter + "=" : "") + argument.text);
  }
  const std::string inner = join(arguments, ", ");
  if (isMethod)
    return {fmt::format("{}.{}({})", translate(term.parts[0]).within(kAtom), function.name, inner), kAtom, Sort::Plain};
  if (isExtreme) return {fmt::format("extreme({0}_of, {0}imum, {1})", function.name, inner)};
  return {fmt::format("{}({})", helperFor(function.name), inner), kAtom,
          function.name == "len" ? Sort::Plain : Sort::Any};
}

}  // namespace hookscope::script
