#pragma once

#include "core/engine/caster.h"
#include "core/engine/hook_runner.h"
#include "core/engine/lifetimes.h"
#include "core/engine/observer.h"
#include "core/engine/setup.h"
#include "core/ops/running_statistics.h"

namespace hookscope::engine {

/// The parts of one run, which its forward and backward passes share.
struct Run {
  Run(const Model& runModel, const Setup& runSetup, const Lifetimes& valueLifetimes, Recorder& runRecorder,
      RunControl* control)
      : model(runModel),
        graph(runModel.graph),
        setup(runSetup),
        lifetimes(valueLifetimes),
        recorder(runRecorder),
        hooks(runSetup.hooks),
        batch(runSetup.firstBatch),
        weights(runSetup.weights),
        callCounts(runModel.sites().size()),
        stepper(
            control, recorder, globals,
            [this](const std::vector<HookSpec>& specs) { hooks = bindHooks(graph, specs, setup.hooks->otherRun()); }),
        hookRunner(recorder, stepper, globals),
        caster(graph, setup.precision, recorder, history) {}

  const Model& model;
  const Graph& graph;
  const Setup& setup;
  const Lifetimes& lifetimes;
  Recorder& recorder;
  /// Those of the set-up, until the user changes them during the run.
  std::shared_ptr<const HookRegistry> hooks;
  RunObserver* observer = nullptr;
  int step = 0;
  Batch batch;
  Weights weights;
  /// What this training step's norms do to stored statistics, in order.
  std::vector<std::pair<ValueId, ops::RunningUpdate>> runningUpdates;
  /// By site, over all steps.
  std::vector<int> callCounts;
  /// What every expression can reach.
  Scope globals;
  History history;
  Stepper stepper;
  HookRunner hookRunner;
  Caster caster;
  /// The innermost place at which something failed.
  std::optional<Place> failedAt;
};

}  // namespace hookscope::engine
