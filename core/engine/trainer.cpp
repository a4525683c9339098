#include "core/engine/trainer.h"

#include <cmath>
#include <utility>

namespace hookscope::engine {

Trainer::Trainer(Run& run, const TrainSpec& spec, double lossScale)
    : run_(run), spec_(spec), scaler_(spec.scaler && lossScale == 1 ? LossScaler::kInitialScale : lossScale) {
  for (ValueId id = 0; id < run.graph.values.size(); ++id) {
    const Value& value = run.graph.values[id];
    if (value.role == ValueRole::Parameter && value.isTrainable)
      parameters_.emplace(value.site, Parameter{id, Optimizer(spec)});
  }
}

void Trainer::finishStep(double loss, const std::map<SiteId, Tensor>& gradients) {
  double squares = 0;
  bool areFinite = true;
  for (const auto& [site, gradient] : gradients) {
    if (!parameters_.contains(site)) continue;
    const Statistics statistics = statisticsOf(gradient);
    squares += statistics.norm * statistics.norm;
    areFinite = areFinite && statistics.finite() == statistics.count;
  }
  const bool isSkipped = spec_.scaler && !areFinite;
  run_.recorder.sendOnce(StepEvent{run_.step, static_cast<int>(spec_.steps), loss, scaler_.scale(), isSkipped,
                                   areFinite ? std::sqrt(squares) : std::nan("")});
  if (spec_.scaler) scaler_.update(areFinite);
  updateRunningStatistics();  // The forward pass did that, even in a step that is skipped.
  if (isSkipped) return;
  for (const auto& [site, gradient] : gradients) {
    if (const auto found = parameters_.find(site); found != parameters_.end()) update(found->second, gradient);
  }
}

void Trainer::updateRunningStatistics() {
  for (const auto& [buffer, update] : std::exchange(run_.runningUpdates, {})) {
    const Tensor stored = run_.weights.get(buffer);
    const DType inModel = run_.setup.precision.storedAs[buffer].value_or(stored.dtype());
    run_.weights.set(buffer, convert(convert(update.appliedTo(convert(stored, inModel)), inModel), stored.dtype()));
  }
}

void Trainer::update(Parameter& parameter, const Tensor& gradient) {
  const DType inFile = run_.weights.dtypeOf(parameter.value);
  const DType inModel = run_.setup.precision.storedAs[parameter.value].value_or(inFile);
  // Master weights too begin as the rounded ones, since the model was cast before the optimizer saw it.
  if (!parameter.current.defined()) parameter.current = convert(run_.weights.get(parameter.value), inModel);
  parameter.current = parameter.optimizer.step(parameter.current, gradient);
  if (!run_.setup.hasMasterWeights) parameter.current = convert(parameter.current, inModel);
  run_.weights.set(parameter.value, convert(parameter.current, inFile));
}

}  // namespace hookscope::engine
