#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace hookscope {

enum class OptimizerKind : uint8_t { Sgd, AdamW };
/// As a session file spells it.
constexpr std::string_view nameOf(OptimizerKind kind) { return kind == OptimizerKind::Sgd ? "sgd" : "adamw"; }

/// The `[train]` table.
struct TrainSpec {
  int64_t steps = 1;
  int64_t batchSize = 0;  ///< 0 feeds the inputs whole at each step.
  OptimizerKind optimizer = OptimizerKind::Sgd;
  double learningRate = 1e-3;
  /// If absent, the frameworks' default: 0.01 for AdamW, 0 for SGD.
  std::optional<double> weightDecay;
  double momentum = 0;  ///< SGD's.
  bool scaler = false;

  bool operator==(const TrainSpec&) const = default;
};

}  // namespace hookscope
