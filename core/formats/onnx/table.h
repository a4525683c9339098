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

void addMathOps(OpTable& table);
void addLayoutOps(OpTable& table);
void addNetworkOps(OpTable& table);
void addImageOps(OpTable& table);
void addQuantizedOps(OpTable& table);
void addAttentionOps(OpTable& table);
void addRecurrentOps(OpTable& table);

// What several families share.

[[noreturn]] void unsupported(const std::string& what);
/// Fails unless `x` has this many axes.
Tensor withRank(const Tensor& x, int rank, const char* name);
/// The position of a text attribute's value among `choices`, of which the first is the default.
int choice(const Arguments& a, const char* name, std::initializer_list<std::string_view> choices);
/// `values`, a vector, shaped to broadcast along one axis of a tensor of `rank`.
Tensor alongAxis(const Tensor& values, int64_t axis, int rank);
/// A fused or recurrent op's activation, by its ONNX name. It takes its alpha and its beta, if it has such, from the
/// front of these lists, and has defaults once they are empty.
std::function<Tensor(const Tensor&)> takeActivation(const std::string& name, std::vector<double>& alphas,
                                                    std::vector<double>& betas);
/// Conv's work on an input and a weight, by the attributes in `a`.
Tensor convolve(const Arguments& a, const Tensor& x, const Tensor& weight, const Tensor& bias);

}  // namespace hookscope::onnx
