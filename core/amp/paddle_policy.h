#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/amp/paddle_lists.h"
#include "core/amp/plan.h"

namespace hookscope {

/// `paddle.amp.auto_cast`, and at O2 `paddle.amp.decorate`, for a model of any format.
class PaddlePolicy {
 public:
  /// Fails on a name that is on both custom lists.
  PaddlePolicy(const Model& model, const PrecisionSpec& spec);

  NodePrecision planNode(const Node& node) const;
  /// Sets the dtype of each weight that `decorate` casts.
  void planStoredValues(std::vector<std::optional<DType>>& storedAs) const;
  /// One for each name on a custom list that looks like a slip.
  std::vector<std::string> warnings() const;

 private:
  /// What the policy holds of all ops of one type.
  struct Verdict {
    LegacyNames names;
    NodePrecision precision;
  };

  /// Its type in a Paddle file, without dialect; in any other, its canonical name.
  std::string ownNameOf(const Node& node) const;
  const Verdict& verdictOn(const Node& node) const;
  NodePrecision decide(const LegacyNames& names) const;
  bool isExempt(const Node& node) const;
  bool keepsWeightsInFloat32(std::string_view opOrClass) const;

  const Model& model_;
  const PrecisionSpec& spec_;
  bool isPaddleModel_;
  mutable std::unordered_map<std::string, Verdict> verdicts_;
};

/// The places in `args` of a norm's scale, bias and statistics, also inside Paddle's two fused ops.
std::vector<size_t> normWeightsOf(const Node& node, std::string_view legacyName);

}  // namespace hookscope
