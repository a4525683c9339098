#pragma once

#include <map>

#include "core/engine/run.h"
#include "core/train/loss_scaler.h"
#include "core/train/optimizer.h"

namespace hookscope::engine {

/// Turns each step's gradients into the run's next weights.
class Trainer {
 public:
  /// A `lossScale` other than 1 is the fixed scale, or the one that the scaler starts from.
  Trainer(Run& run, const TrainSpec& spec, double lossScale);

  double lossScale() const { return scaler_.scale(); }
  /// `gradients` are unscaled, by site. Sends the StepEvent.
  void finishStep(double loss, const std::map<SiteId, Tensor>& gradients);

 private:
  struct Parameter {
    ValueId value;
    Optimizer optimizer;
    /// What the optimizer works on: in float32 if there are master weights, else as the model has it.
    Tensor current;
  };

  void updateRunningStatistics();
  void update(Parameter& parameter, const Tensor& gradient);

  Run& run_;
  TrainSpec spec_;
  LossScaler scaler_;
  std::map<SiteId, Parameter> parameters_;
};

}  // namespace hookscope::engine
