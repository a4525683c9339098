#include "core/formats/pt2/schema.h"

#include <limits>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/json_integer.h"
#include "core/formats/json_text.h"

namespace hookscope::pt2 {
namespace {

double floatOf(const Json& number) {
  if (!number.is_string()) return number.get<double>();
  const auto& text = number.get_ref<const std::string&>();
  if (text == "NaN") return std::numeric_limits<double>::quiet_NaN();
  return (text.starts_with('-') ? -1 : 1) * std::numeric_limits<double>::infinity();
}

/// `Symbol('s7', positive=True, integer=True)` is `s7`, and a formula keeps its shape: `Mul(2, s7)`.
std::string shortFormula(std::string text) {
  for (const std::string_view wrapper : {"Symbol('", "Integer("}) {
    for (size_t start = text.find(wrapper); start != std::string::npos; start = text.find(wrapper, start)) {
      const size_t inner = start + wrapper.size();
      const size_t close = text.find(')', inner);
      if (close == std::string::npos) return text;
      text.replace(start, close + 1 - start, text.substr(inner, text.find_first_of("')", inner) - inner));
    }
  }
  return text;
}

Operand fillTree(const Json& spec, std::vector<Operand>& flat, size_t& next) {
  if (spec.at("type").is_null()) {
    if (next == flat.size()) fail("a signature has fewer arguments than its structure needs");
    return std::move(flat[next++]);
  }
  Operand result = Operand::list();
  for (const Json& child : spec.at("children_spec")) result.items.push_back(fillTree(child, flat, next));
  // A dict's context lists its keys; a dataclass lists them first among other lists.
  Json keys = spec.at("context");
  if (keys.is_string()) {
    const auto text = keys.get<std::string>();
    checkJsonLimits(text);
    keys = Json::parse(text, nullptr, false);
  }
  if (keys.is_array() && !keys.empty() && keys[0].is_array()) keys = Json(keys[0]);
  if (keys.is_array() && keys.size() == result.items.size()) {
    result.kind = TreeKind::Dict;
    for (const Json& key : keys) result.keys.push_back(key.is_string() ? key.get<std::string>() : key.dump());
  }
  return result;
}

}  // namespace

const Json& memberOrEmpty(const Json& object, const char* key) {
  static const Json empty = Json::object();
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? empty : *found;
}

std::optional<DType> dtypeOf(const Json& code) { return parseDType(dtypeNameOf(code)); }

std::string dtypeNameOf(const Json& number) {
  const int64_t code = integerIn(number);
  constexpr std::array kNames{"unknown", "uint8",   "int8",      "int16",     "int32",      "int64", "float16",
                              "float32", "float64", "complex32", "complex64", "complex128", "bool",  "bfloat16"};
  if (code >= 0 && code < kNames.size()) return kNames[code];
  if (code == 28) return "uint16";
  return code >= 29 && code <= 32 ? "float8" : fmt::format("dtype {}", code);
}

Ints exportedSizes(const Json& sizes) {
  Ints result;
  for (const Json& size : sizes) {
    const Json& known = size.contains("as_int") ? size : memberOrEmpty(size.at("as_expr"), "hint");
    result.push_back(known.contains("as_int") ? integerIn(known.at("as_int")) : -1);
  }
  return result;
}

std::vector<Dimension> dimensionsOf(const Json& sizes, const Json& ranges) {
  std::vector<Dimension> result;
  for (const int64_t size : exportedSizes(sizes)) {
    const Json& entry = sizes[result.size()];
    Dimension& axis = result.emplace_back(Dimension{.size = size});
    if (!entry.contains("as_expr")) continue;
    axis.symbol = shortFormula(entry.at("as_expr").at("expr_str").get<std::string>());
    const Json& range = memberOrEmpty(ranges, axis.symbol.c_str());
    // Export assumes that a dynamic size is at least 2, but its programs also run at 1.
    if (const Json& least = memberOrEmpty(range, "min_val"); least.is_number_integer() && least > 2) axis.least = least;
    if (const Json& most = memberOrEmpty(range, "max_val"); most.is_number_integer()) axis.most = most;
  }
  return result;
}

Operand operandOf(const Json& argument, const Resolve& resolve) {
  if (!argument.is_object() || argument.size() != 1) fail("an argument must have exactly one type");
  const std::string& type = argument.begin().key();
  const Json& value = argument.begin().value();
  if (type == "as_none") return {};
  if (type == "as_tensor") return Operand::of(resolve(value.at("name").get<std::string>()));
  if (type == "as_name") return Operand::of(resolve(value.get<std::string>()));
  if (type == "as_int" || type == "as_memory_format" || type == "as_layout") return Operand::literal(integerIn(value));
  if (type == "as_float") return Operand::literal(floatOf(value));
  if (type == "as_bool") return Operand::literal(value.get<bool>());
  if (type == "as_string" || type == "as_operator") return Operand::literal(value.get<std::string>());
  if (type == "as_device") return Operand::literal(value.at("type").get<std::string>());
  if (type == "as_scalar_type") {
    const std::optional<DType> dtype = dtypeOf(value);
    return dtype ? Operand::literal(*dtype) : Operand::literal(dtypeNameOf(value));
  }
  if (value.is_array()) {
    const std::string itemType = type == "as_int_lists" ? "as_ints" : type.substr(0, type.size() - 1);
    Operand list = Operand::list();
    for (const Json& item : value) list.items.push_back(operandOf(Json{{itemType, item}}, resolve));
    return list;
  }
  if (type.starts_with("as_sym_") || type == "as_optional_tensor") return operandOf(value, resolve);
  // A complex number, a graph or a custom object: the op that needs it says that it is no number.
  return Operand::literal("<" + type.substr(std::min<size_t>(3, type.size())) + ">");
}

Operand unflatten(const std::string& spec, std::vector<Operand> flat) {
  size_t next = 0;
  return fillTree(parseJsonText(spec).at(1), flat, next);
}

std::vector<StackEntry> parseModuleStack(std::string_view text) {
  std::vector<StackEntry> entries;
  for (const std::string_view entry : split(text, ';')) {
    const std::vector<std::string_view> fields = split(entry, ',');
    if (fields.size() < 3) continue;
    const std::string path(fields[fields.size() - 2]);
    // Export marks nodes that it moved out of their module with a placeholder.
    if (path.starts_with("_empty_nn_module_stack")) continue;
    const std::string_view key = fields[fields.size() - 3];
    const size_t repeat = key.rfind('@');
    const std::string_view type = fields.back();
    entries.push_back({{repeat == std::string_view::npos ? path : path + std::string(key.substr(repeat)), path},
                       std::string(type.substr(type.rfind('.') + 1))});
  }
  return entries;
}

}  // namespace hookscope::pt2
