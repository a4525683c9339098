#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/graph/tree.h"

namespace hookscope {

/// One call's inputs and attributes, by the names that the file's format gives them. A getter with a fallback
/// uses it when the argument is absent or `None`; one without fails. A size that the model computes arrives as
/// a 0-d tensor and a number may stand for a tensor, so the getters convert both ways.
class Arguments {
 public:
  Arguments(const Object& args, const Object& kwargs, uint64_t seed = 0, const Arguments* composite = nullptr)
      : args_(args), kwargs_(kwargs), seed_(seed), composite_(composite) {}

  /// Null when absent or `None`.
  const Object* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }

  Tensor tensor(std::string_view name) const;
  Tensor operator[](std::string_view name) const { return tensor(name); }
  /// Undefined when absent or `None`.
  Tensor optionalTensor(std::string_view name) const;
  /// A `None` in the list is an undefined tensor.
  Tensors tensors(std::string_view name) const;

  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  double number(std::string_view name, std::optional<double> fallback = {}) const;
  bool flag(std::string_view name, std::optional<bool> fallback = {}) const;
  std::string text(std::string_view name, const std::optional<std::string>& fallback = {}) const;
  /// A single number is a list of one.
  Ints ints(std::string_view name, const std::optional<Ints>& fallback = {}) const;
  std::vector<double> numbers(std::string_view name, const std::optional<std::vector<double>>& fallback = {}) const;
  std::optional<DType> dtype(std::string_view name) const;

  /// Inputs by position, for formats that do not name them.
  size_t inputCount() const { return args_.items.size(); }
  Tensor input(size_t position) const;
  Tensor optionalInput(size_t position) const;

  /// Differs by site, call and step, and is the same in every run.
  uint64_t seed() const { return seed_; }
  /// For an op inside a composite one, the arguments of that op.
  const Arguments& composite() const;

 private:
  const Object& require(std::string_view name) const;

  const Object& args_;
  const Object& kwargs_;
  uint64_t seed_;
  const Arguments* composite_;
};

/// What a node computes, written with the functions of core/ops, which give it its gradient.
/// Casts, rounding and hooks are the engine's work.
struct Op {
  /// PyTorch's name for this op, without namespace or overload. Precision policies look it up.
  std::string canonical;
  std::function<Tensors(const Arguments&)> run;
  /// Its results share memory with its first input in the framework, so a write to one changes the other.
  bool isView = false;
  bool hasGradient = true;
};

}  // namespace hookscope
