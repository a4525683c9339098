#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/engine/control.h"
#include "core/graph/model.h"

namespace hookscope {

/// How close the engine comes to the answers that the framework stored with the model, each as the worst
/// difference over a tensor's largest value.
struct Agreement {
  static constexpr double kOutputTolerance = 1e-4;
  static constexpr double kGradientTolerance = 1e-3;

  std::string framework;
  std::optional<double> outputs;
  std::optional<double> gradients;
  /// Why one or both are missing.
  std::string obstacle;

  bool isClose() const {
    return outputs.value_or(0) <= kOutputTolerance && gradients.value_or(0) <= kGradientTolerance;
  }
};

/// Runs the model forward and backward on its example inputs. `control` can cancel it. Throws nothing.
Agreement measureAgreement(const std::shared_ptr<const Model>& model, const std::shared_ptr<RunControl>& control = {});

}  // namespace hookscope
