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

  bool operator==(const NodePrecision&) const = default;
};

struct PrecisionPlan {
  std::vector<NodePrecision> nodes;
  /// By ValueId: under cast-all, the dtype that a float parameter, buffer or input has in the halved model.
  std::vector<std::optional<DType>> storedAs;
  /// Where the result may differ from the framework's.
  std::vector<std::string> warnings;
};

/// Fails on an override that matches nothing.
PrecisionPlan planPrecision(const Model& model, const PrecisionSpec& spec);

/// An op that does nothing but change the dtype.
bool isExplicitCast(const Node& node);

}  // namespace hookscope
