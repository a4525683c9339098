#include "core/graph/op.h"

#include <cmath>

#include "core/base/error.h"

namespace hookscope {
namespace {

Tensor toTensor(const Object& object, std::string_view name) {
  if (object.isLeaf()) return object.leaf;
  if (object.isNone()) return {};
  if (const auto* number = std::get_if<double>(&object.constant)) return Tensor::number(*number);
  if (const auto* integer = std::get_if<int64_t>(&object.constant)) return Tensor::integer(*integer);
  if (const auto* flag = std::get_if<bool>(&object.constant)) return Tensor::boolean(*flag);
  fail("argument {} must be a tensor or a number", name);
}

double toNumber(const Object& object, std::string_view name) {
  if (const auto* number = std::get_if<double>(&object.constant)) return *number;
  const Tensor tensor = toTensor(object, name);
  if (!tensor.defined() || tensor.count() != 1) fail("argument {} must be one number", name);
  return tensor.item();
}

int64_t toInteger(const Object& object, std::string_view name) {
  if (const auto* integer = std::get_if<int64_t>(&object.constant)) return *integer;
  if (const auto* flag = std::get_if<bool>(&object.constant)) return *flag ? 1 : 0;
  if (object.isLeaf() && object.leaf.count() == 1 && !isFloat(object.leaf.dtype())) return object.leaf.integerAt(0);
  const double number = toNumber(object, name);
  if (!(std::abs(number) < 0x1p63)) fail("argument {} must be an integer, not {}", name, number);
  return static_cast<int64_t>(number);
}

template <class T>
std::vector<T> toList(const Object& object, std::string_view name, T (*toItem)(const Object&, std::string_view)) {
  if (object.kind != TreeKind::List) return {toItem(object, name)};
  std::vector<T> result;
  result.reserve(object.items.size());
  for (const Object& item : object.items) result.push_back(toItem(item, name));
  return result;
}

}  // namespace

const Object* Arguments::find(std::string_view name) const {
  const Object* found = args_.find(name);
  if (found == nullptr) found = kwargs_.find(name);
  return found != nullptr && !found->isNone() ? found : nullptr;
}

const Object& Arguments::require(std::string_view name) const {
  const Object* found = find(name);
  if (found == nullptr) fail("argument {} is missing", name);
  return *found;
}

Tensor Arguments::tensor(std::string_view name) const { return toTensor(require(name), name); }

Tensor Arguments::optionalTensor(std::string_view name) const { return has(name) ? tensor(name) : Tensor(); }

Tensors Arguments::tensors(std::string_view name) const { return toList(require(name), name, toTensor); }

int64_t Arguments::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : toInteger(require(name), name);
}

double Arguments::number(std::string_view name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : toNumber(require(name), name);
}

bool Arguments::flag(std::string_view name, std::optional<bool> fallback) const {
  return fallback && !has(name) ? *fallback : toInteger(require(name), name) != 0;
}

std::string Arguments::text(std::string_view name, const std::optional<std::string>& fallback) const {
  if (fallback && !has(name)) return *fallback;
  const auto* value = std::get_if<std::string>(&require(name).constant);
  if (value == nullptr) fail("argument {} must be text", name);
  return *value;
}

Ints Arguments::ints(std::string_view name, const std::optional<Ints>& fallback) const {
  if (fallback && !has(name)) return *fallback;
  const Object& object = require(name);
  return object.isLeaf() ? object.leaf.toInts() : toList(object, name, toInteger);
}

std::vector<double> Arguments::numbers(std::string_view name,
                                       const std::optional<std::vector<double>>& fallback) const {
  if (fallback && !has(name)) return *fallback;
  const Object& object = require(name);
  return object.isLeaf() ? object.leaf.toValues() : toList(object, name, toNumber);
}

std::optional<DType> Arguments::dtype(std::string_view name) const {
  const Object* found = find(name);
  if (found == nullptr) return std::nullopt;
  if (const auto* value = std::get_if<DType>(&found->constant)) return *value;
  if (const auto* spelling = std::get_if<std::string>(&found->constant)) {
    if (const auto parsed = parseDType(*spelling)) return parsed;
  }
  fail("argument {} must be a dtype that Hookscope has, not {}", name, toString(found->constant));
}

Tensor Arguments::input(size_t position) const {
  Tensor result = optionalInput(position);
  if (!result.defined()) fail("input {} is missing", position);
  return result;
}

Tensor Arguments::optionalInput(size_t position) const {
  return position < inputCount() ? toTensor(args_.items[position], std::to_string(position)) : Tensor();
}

const Arguments& Arguments::composite() const {
  if (composite_ == nullptr) fail("this op runs only inside a composite op");
  return *composite_;
}

}  // namespace hookscope
