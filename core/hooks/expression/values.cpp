#include "core/hooks/expression/values.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/base/cache.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/tape.h"
#include "core/tensor/convert.h"

namespace hookscope::expression {
namespace {

Error notATensor(const Object& value) {
  Error problem = error("a tensor or a number is needed here, not {}", describe(value));
  if (value.kind == TreeKind::Dict && !value.keys.empty()) {
    return problem.withHint(fmt::format("Pick one item, as with ['{}'] or [0].", value.keys.front()));
  }
  return value.items.empty() ? problem : problem.withHint("Pick one item, as with [0].");
}

void collectScalars(const Object& value, const Shape& shape, size_t axis, const Object& whole, Tensors& scalars) {
  if (value.kind != TreeKind::List && !isScalar(value)) throw notATensor(whole);
  if (axis == shape.size() ? value.kind == TreeKind::List : value.items.size() != shape[axis] || isScalar(value)) {
    fail("the rows of this list differ in length");
  }
  if (axis == shape.size()) scalars.push_back(toTensor(value));
  for (const Object& item : value.items) collectScalars(present(item), shape, axis + 1, whole, scalars);
}

Tensor listToTensor(const Object& list, const Object& beside) {
  Shape shape;
  for (const Object* level = &list; level->kind == TreeKind::List; level = &level->items.front()) {
    shape.push_back(static_cast<int64_t>(level->items.size()));
    if (level->items.empty()) break;
  }
  Tensors scalars;
  collectScalars(list, shape, 0, list, scalars);
  if (scalars.empty()) return Tensor::empty(DType::Int64, shape);

  const bool onlyNumbers = std::ranges::all_of(scalars, &Tensor::isNumber);
  DType dtype = ops::resultType(scalars);
  if (onlyNumbers && isFloat(dtype)) dtype = DType::Float32;
  if (onlyNumbers && beside.isLeaf()) {
    const DType other = beside.leaf.dtype();
    if (isFloat(dtype) ? isFloat(other) : isInteger(dtype) && isInteger(other)) dtype = other;
  }
  for (Tensor& scalar : scalars) scalar = ops::castUnrounded(scalar, dtype).asNumber(false);
  return ops::reshape(ops::stack(scalars, 0), shape);
}

}  // namespace

Object present(Object value) { return value.isLeaf() && !value.leaf.defined() ? Object{} : std::move(value); }

std::string describe(const Object& value) {
  if (value.isLeaf()) {
    if (!value.leaf.defined()) return "None";
    const std::string_view dtype = nameOf(value.leaf.dtype());
    return fmt::format("{} {} tensor of shape {}", dtype.front() == 'i' ? "an" : "a", dtype,
                       toString(value.leaf.shape()));
  }
  if (value.isConstant()) return toString(value.constant);
  return fmt::format("a {} of {} item{}", value.kind == TreeKind::List ? "list" : "dict", value.items.size(),
                     value.items.size() == 1 ? "" : "s");
}

bool isPythonNumber(const Object& value) {
  const Constant& constant = value.constant;
  return value.isConstant() && (std::holds_alternative<bool>(constant) || std::holds_alternative<int64_t>(constant) ||
                                std::holds_alternative<double>(constant));
}

bool isScalar(const Object& value) { return value.isLeaf() ? value.leaf.rank() == 0 : isPythonNumber(value); }

bool truthOf(const Object& value) {
  if (value.isLeaf() && value.leaf.count() != 1) {
    throw error("{} is neither true nor false", describe(value))
        .withHint("Use any(…) or all(…). To combine tensors element by element, write (a > 0) & (b > 0).");
  }
  if (value.isLeaf() || isPythonNumber(value)) return toTensor(value).item() != 0;
  if (const auto* text = std::get_if<std::string>(&value.constant)) return !text->empty();
  return value.isConstant() ? !value.isNone() : !value.items.empty();
}

int64_t toInteger(const Object& value, std::string_view role) {
  if (const auto* integer = std::get_if<int64_t>(&value.constant)) return *integer;
  if (const auto* flag = std::get_if<bool>(&value.constant)) return *flag ? 1 : 0;
  if (value.isLeaf() && value.leaf.count() == 1 && !isFloat(value.leaf.dtype())) return value.leaf.integerAt(0);
  Error problem = error("{} must be an integer, not {}", role, describe(value));
  if (std::holds_alternative<double>(value.constant)) problem.withHint("Divide with // to get an integer.");
  throw Error(problem);
}

double toNumber(const Object& value, std::string_view role) {
  if (const auto* number = std::get_if<double>(&value.constant)) return *number;
  if (isPythonNumber(value)) return static_cast<double>(toInteger(value, role));
  if (!value.isLeaf() || value.leaf.count() != 1) fail("{} must be one number, not {}", role, describe(value));
  return value.leaf.item();
}

DType toDType(const Object& value) {
  if (const auto* dtype = std::get_if<DType>(&value.constant)) return *dtype;
  const auto* text = std::get_if<std::string>(&value.constant);
  if (text != nullptr) {
    if (const auto dtype = parseDType(std::string_view(*text).substr(text->rfind('.') + 1))) return *dtype;
  }
  throw error("{} is not a dtype", describe(value))
      .withHint(suggestion(text != nullptr ? *text : "",
                           {"float16", "bfloat16", "float32", "float64", "int8", "uint8", "int32", "int64", "bool"}));
}

Object itemOf(const Tensor& tensor) {
  const double item = tensor.item();
  if (isFloat(tensor.dtype())) return Object::literal(item);
  return tensor.dtype() == DType::Bool ? Object::literal(item != 0) : Object::literal(tensor.integerAt(0));
}

Tensor toTensor(const Object& value, const Object& beside) {
  if (value.isLeaf()) return value.leaf;
  if (value.kind == TreeKind::List) return listToTensor(value, beside);
  if (const auto* number = std::get_if<double>(&value.constant)) return Tensor::number(*number);
  if (const auto* integer = std::get_if<int64_t>(&value.constant)) return Tensor::integer(*integer);
  if (const auto* flag = std::get_if<bool>(&value.constant)) return Tensor::boolean(*flag);
  throw notATensor(value);
}

std::optional<Constant> builtinNamed(std::string_view name) {
  if (name == "inf") return HUGE_VAL;
  if (name == "nan") return std::nan("");
  if (name == "pi") return std::numbers::pi;
  if (name == "true" || name == "false") return name == "true";
  if (name == "newaxis") return Constant{};
  if (const auto dtype = parseDType(name)) return *dtype;
  return std::nullopt;
}

Tensor rounded(const std::function<Tensor()>& op) {
  ops::Tape* tape = ops::Recording::current();
  const uint32_t lastSlot = tape != nullptr ? tape->size() : 0;
  const uint64_t lastSerial = nextSerial();
  Tensor result = op();
  // An op may give back an operand or a view of one, which others can see and which is rounded already.
  if (result.storage()->serial() > lastSerial) roundInPlace(result);
  if (tape != nullptr && result.slot() > lastSlot) tape->roundGradient(result.slot(), result.dtype());
  return result;
}

}  // namespace hookscope::expression
