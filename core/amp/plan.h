#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/amp/precision.h"
#include "core/graph/model.h"

namespace hookscope {

/// What happens to one node's float inputs before it runs. Float64 tensors and Python numbers are never cast.
struct NodePrecision {
  enum class Rule : uint8_t {
    Keep,
    /// All go to `dtype`.
    Cast,
    /// Parameters, buffers and model inputs go to `dtype`; activations stay as they come.
    CastStored,
    /// All go to float32 if one of them is.
    Widest,
    /// All go to float32 if one of them is, and otherwise to `dtype`.
    Promote,
    /// The framework would not run it; `reason` says why.
    Refuse,
  };

  Rule rule = Rule::Keep;
  DType dtype = DType::Float32;
  /// For the ledger.
  std::string reason;
  /// Its float results are `dtype` too.
  bool isOverridden = false;
  /// Arguments that are different in this precision, by name. A tensor is filled with the number.
  std::vector<std::pair<std::string, Constant>> respellings;
  /// Places in `args` of a norm's weights. They are only ever widened, and the node answers in its first input's dtype.
  std::vector<size_t> normWeights;
  /// Places in `args` of constants that stand for Python numbers. They are not cast, and promote nothing.
  std::vector<size_t> numbers;
  /// Paddle leaves a tensor that stands for an attribute as it is.
  bool castsKwargs = true;
  /// Its weights were cast before the run, to PrecisionPlan::storedAs, and the rule starts from there.
  bool readsDecoratedWeights = false;

  bool operator==(const NodePrecision&) const = default;
};

struct PrecisionPlan {
  std::vector<NodePrecision> nodes;
  /// By ValueId: the dtype that a float weight has in the model that cast-all halves (an input too) or that
  /// Paddle's O2 decorates.
  std::vector<std::optional<DType>> storedAs;
  /// Where the result may differ from the framework's.
  std::vector<std::string> warnings;
};

/// Fails on an override that matches nothing.
PrecisionPlan planPrecision(const Model& model, const PrecisionSpec& spec);

/// An op that does nothing but change the dtype.
bool isExplicitCast(const Node& node);

}  // namespace hookscope
