#include "core/engine/session_run.h"

#include <algorithm>

#include "core/base/stopwatch.h"
#include "core/base/text.h"
#include "core/engine/generator.h"
#include "core/engine/progress.h"
#include "core/engine/trainer.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"

namespace hookscope::engine {

ResultEvent SessionRun::run(const std::shared_ptr<const Setup>& setup, Reuse* reuse) {
  if (session_.train) {
    train();
  } else if (session_.generate) {
    generate();
  } else {
    forward(setup, reuse);
    if (session_.backward) backward(session_.backward->lossScale);
  }
  for (const Tensor& output : outputs_) result_.outputs.push_back(run_.recorder.record(output, Recorder::Values::Keep));
  keepGradients();
  checkExpectations();
  warn();
  result_.weights = std::make_shared<const Weights>(run_.weights);
  result_.keptBytes = run_.recorder.keptBytes();
  return std::move(result_);
}

void SessionRun::beginStep(int step) {
  run_.step = step;
  run_.history = {};
  gradients_.clear();
}

void SessionRun::train() {
  Trainer trainer(run_, *session_.train, session_.backward->lossScale);
  for (int step = 0; step < session_.train->steps; ++step) {
    beginStep(step);
    if (step > 0 && session_.train->batchSize > 0) run_.batch = run_.setup.batches.at(step);
    forward(nullptr, nullptr);
    backward(trainer.lossScale());
    trainer.finishStep(*result_.loss, gradients_);
  }
}

void SessionRun::generate() {
  Generator generator(run_, session_);
  int step = 0;
  do {
    beginStep(step++);
    forward(nullptr, nullptr);
    if (session_.backward) backward(session_.backward->lossScale);
  } while (generator.finishStep(outputs_, result_.loss));
  std::ranges::copy(generator.warnings(), std::back_inserter(result_.warnings));
}

void SessionRun::forward(const std::shared_ptr<const Setup>& setup, Reuse* reuse) {
  const Stopwatch stopwatch;
  const double pausedBefore = run_.stepper.pausedSeconds();
  ForwardPass pass(run_);
  if (reuse != nullptr) reuse->begin(setup, run_, pass);
  result_.opsReused = pass.opsRun();
  Progress progress(run_, Phase::Forward, run_.graph.main.steps.size());
  try {
    outputs_ = pass.run([&](size_t step) {
      if (!session_.generate) progress.reach(step);  // The generator counts tokens instead.
      if (reuse != nullptr) reuse->beforeStep(step, run_, pass);
    });
  } catch (...) {
    if (reuse != nullptr) reuse->end(run_, pass);
    throw;
  }
  if (reuse != nullptr) reuse->end(run_, pass);
  result_.opsRun += pass.opsRun() - result_.opsReused;
  result_.forwardSeconds += stopwatch.seconds() - (run_.stepper.pausedSeconds() - pausedBefore);
}

void SessionRun::backward(double lossScale) {
  const Stopwatch stopwatch;
  const double pausedBefore = run_.stepper.pausedSeconds();
  std::vector<Seed> seeds;
  for (size_t i = 0; i < std::min(outputs_.size(), options_.cotangents.size()); ++i) {
    if (options_.cotangents[i].defined()) seeds.push_back({outputs_[i], options_.cotangents[i]});
  }
  if (seeds.empty()) seeds.push_back(seedFromLoss(lossScale));
  if (options_.pauseAtBackward && run_.step == 0) run_.stepper.stopAtNextCall();
  gradients_ = runBackward(run_, seeds);
  for (auto& [site, gradient] : gradients_) {
    if (lossScale == 1) break;
    // In float32, as a loss scaler does it: the point of the scale is that the quotient may not fit 16 bits.
    gradient = ops::div(isLowPrecision(gradient.dtype()) ? gradient.labelled(DType::Float32) : gradient,
                        Tensor::number(lossScale));
  }
  result_.backwardSeconds += stopwatch.seconds() - (run_.stepper.pausedSeconds() - pausedBefore);
}

Scope SessionRun::scopeWith(const Tensors& outputs) const {
  Scope scope = run_.globals;
  scope["outputs"] = Object::listOf(outputs);
  scope["call"] = scope["step"] = Object::literal(int64_t{run_.step});
  return scope;
}

Seed SessionRun::seedFromLoss(double lossScale) {
  try {
    const ops::Recording recording(&run_.history.tape);
    // As in training code, the loss is taken in float32, where neither it nor its scale overflows.
    Tensors widened = outputs_;
    for (Tensor& output : widened) {
      if (isLowPrecision(output.dtype())) output = ops::cast(output, DType::Float32);
    }
    Scope scope = scopeWith(widened);
    const Object value = run_.setup.loss->run(scope);
    if (value.isLeaf() && value.leaf.count() != 1) {
      throw error("it has shape {}, and must be one number", toString(value.leaf.shape()))
          .withHint("Take its sum() or mean().");
    }
    if (!value.isLeaf())
      fail("it is {}, and must be a tensor", value.isConstant() ? toString(value.constant) : "a list");
    if (value.leaf.slot() == 0 && run_.step == 0) {
      result_.warnings.emplace_back(
          "No gradient flows: the loss does not depend differentiably on any input or parameter.");
    }
    result_.loss = value.leaf.item();
    return {value.leaf, ops::full(value.leaf.shape(), lossScale, DType::Float64)};
  } catch (Error& problem) {
    throw session_.backward->places.locate(problem.within("loss"), "loss");
  }
}

Tensor SessionRun::valueAt(SiteId site) const {
  const std::vector<Value>& values = run_.graph.values;
  const auto value = static_cast<ValueId>(std::ranges::find(values, site, &Value::site) - values.begin());
  const std::vector<ValueId>& inputs = run_.graph.main.inputs;
  const auto input = std::ranges::find(inputs, value);
  return input != inputs.end() ? run_.batch.inputs[input - inputs.begin()] : run_.weights.get(value);
}

void SessionRun::keepGradients() {
  std::vector<std::string> unreached;
  for (const SiteMatch& match : run_.setup.kept) {
    Tensor gradient;
    if (const auto found = gradients_.find(match.site); found != gradients_.end()) {
      gradient = found->second;
    } else if (const Tensor value = valueAt(match.site); isFloat(value.dtype())) {
      gradient = ops::zeros(value.shape(), value.dtype());
      unreached.push_back(match.label);
    } else {
      result_.warnings.push_back(
          fmt::format("{} is {}, so it has no gradient to keep.", match.label, nameOf(value.dtype())));
      continue;
    }
    result_.gradients.push_back({match.label, run_.recorder.record(gradient, Recorder::Values::Keep)});
  }
  if (!unreached.empty())
    result_.warnings.push_back("No gradient reaches these, so zeros are kept: " + join(unreached, ", ") + ".");
}

void SessionRun::checkExpectations() {
  for (size_t i = 0; i < session_.expectations.size(); ++i) {
    const Expectation& expectation = session_.expectations[i];
    try {
      Scope scope = scopeWith(outputs_);
      result_.expectations.push_back({expectation.that, run_.setup.expectations[i].holds(scope)});
    } catch (Error& problem) {
      throw expectation.places.locate(problem.within("expect"), "that");
    }
  }
}

void SessionRun::warn() {
  std::vector<std::string>& warnings = result_.warnings;
  warnings.insert(warnings.end(), run_.setup.warnings.begin(), run_.setup.warnings.end());
  for (const HookSpec& hook : session_.hooks) {
    if (hook.kind != HookKind::Gradient || !hook.enabled || session_.backward) continue;
    warnings.push_back(fmt::format("Gradient hook \"{}\" did not run: the session has no loss.", hook.name));
  }
  const auto usesBatchStatistics = [](const Node& node) {
    return node.type == "BatchNormalization" && node.outputs.size() > 1;
  };
  if (session_.train && std::ranges::any_of(run_.graph.nodes, usesBatchStatistics)) {
    warnings.emplace_back(
        "ONNX's batch norms write to no initializer, so training leaves the running statistics as they were.");
  }
}

}  // namespace hookscope::engine
