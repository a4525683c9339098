#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/graph/builder.h"

namespace hookscope::onnx {

/// What an op's meaning depends on, beside its arguments.
struct Usage {
  int64_t opset = 0;
  size_t outputs = 0;
};

struct OpSpec {
  enum class Trait : uint8_t { Plain, View, NoGradient };

  /// As in the file, behind its domain unless that is the default one.
  std::string type;
  /// PyTorch's name for it.
  std::string canonical;
  /// The names of its inputs. An attribute that later opsets turned into an input is found under the same name.
  std::string inputs;
  Trait trait = Trait::Plain;
  std::function<Tensors(const Arguments&, const Usage&)> run;
  /// For a composite op, in place of `run`.
  std::function<void(Node&, GraphBuilder&)> expand;
};

constexpr OpSpec::Trait kView = OpSpec::Trait::View;
constexpr OpSpec::Trait kNoGradient = OpSpec::Trait::NoGradient;

/// ONNX's ops, each spelt in terms of core/ops.
class OpTable {
 public:
  /// `run` takes the Arguments and perhaps the Usage, and returns a Tensor or Tensors.
  template <class Run>
  void add(const char* type, const char* canonical, const char* inputs, Run run, OpSpec::Trait trait = {}) {
    insert(type, canonical, inputs, trait).run = [run](const Arguments& a, [[maybe_unused]] const Usage& usage) {
      if constexpr (std::is_invocable_v<Run, const Arguments&>) {
        return asMany(run(a));
      } else {
        return asMany(run(a, usage));
      }
    };
  }
  void addComposite(const char* type, const char* inputs, void (*expand)(Node&, GraphBuilder&));

  /// Null if there is none.
  const OpSpec* find(const std::string& type) const;
  const auto& all() const { return specs_; }

 private:
  static Tensors asMany(Tensor result);
  static Tensors asMany(Tensors results) { return results; }
  OpSpec& insert(const char* type, const char* canonical, const char* inputs, OpSpec::Trait trait);

  std::map<std::string, OpSpec> specs_;
};

const OpTable& opTable();

[[noreturn]] void unsupported(const std::string& what);

}  // namespace hookscope::onnx
