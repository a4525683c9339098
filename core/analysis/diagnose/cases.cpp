#include "core/analysis/diagnose/cases.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/session_variants.h"
#include "core/engine/setup.h"

namespace hookscope {
namespace {

std::vector<InputSpec> specsOf(const Graph& graph, const Batch& batch) {
  const Object named = engine::inputsByName(graph, batch);
  std::vector<InputSpec> specs;
  specs.reserve(named.items.size());
  for (size_t i = 0; i < named.items.size(); ++i)
    specs.push_back({.name = named.keys[i], .values = named.items[i].leaf});
  return specs;
}

}  // namespace

Session float32Shadow(Session session) {
  session.precision = {.overrides = {{".", DType::Float32}}};
  for (HookSpec& hook : session.hooks) {
    // A gradient must keep its dtype, and the edit may spell out the low one.
    if (hook.kind == HookKind::Gradient && hook.edit.find("astype") != std::string::npos)
      hook.edit += "\ngrad = astype(grad, 'float32')";
  }
  return session;
}

std::vector<Session> batchesOf(const Model& model, const Session& session) {
  // A single pass ends before the step that the expectations are about.
  Session single = diagnosis::hasSteps(session) ? withoutExpectations(session) : session;
  single.train.reset();
  single.diagnose.batchSize = 0;
  if (single.generate) single.generate->tokens = 1;
  const int64_t asked = session.diagnose.batchSize;
  const int64_t rows = asked > 0 || !session.train ? asked : session.train->batchSize;
  if (rows == 0) return {single};

  std::vector<std::string> names;
  names.reserve(session.inputs.size());
  for (const InputSpec& input : session.inputs) names.push_back(input.name);
  const InputBatches batches(model, session.inputs, rows, names);
  std::vector<Session> sessions(asked > 0 ? batches.count() : 1, single);
  for (int i = 0; i < sessions.size(); ++i) sessions[i].inputs = specsOf(model.graph, batches.at(i));
  return sessions;
}

namespace diagnosis {
namespace {

/// Well below any that the scaler found sound; empty if it found none.
std::optional<double> settledScaleOf(const std::vector<StepEvent>& steps) {
  std::optional<double> least;
  for (const StepEvent& step : steps) {
    if (!step.skipped) least = std::min(least.value_or(step.scale), step.scale);
  }
  return least ? std::optional(*least / 4) : std::nullopt;
}

bool isBad(const StepEvent& step) {
  const bool isScalersWork = step.skipped && step.scale > 1;
  return (step.hasLoss && !std::isfinite(step.loss)) ||
         (step.hasGradientNorm && !std::isfinite(step.gradientNorm) && !isScalersWork);
}

}  // namespace

bool hasSteps(const Session& session) { return session.train || session.generate; }

std::vector<Case> singlePassesOf(const Model& model, const Session& session, const Observed* whole) {
  const bool hasParameters = std::ranges::count(model.sites(), ValueRole::Parameter, &Site::role) > 0;
  std::vector<Case> cases;
  for (Session& batch : batchesOf(model, session)) {
    Case& one = cases.emplace_back(
        Case{std::move(batch), {toleranceOf(model, session)}, static_cast<int>(cases.size()), !hasSteps(session)});
    std::optional<BackwardSpec>& backward = one.session.backward;
    if (backward && backward->keep.empty() && hasParameters) {
      backward->keep = {"**"};
      one.rules.comparesGradients = one.isAsGiven = false;
    }
    if (session.train && session.train->scaler) {
      const std::optional<double> scale = settledScaleOf(whole->outcome.steps);
      backward->lossScale = scale.value_or(1);
      one.rules.comparesGradients = one.rules.comparesGradients && scale;
    }
  }
  return cases;
}

std::optional<Case> firstBadStepsOf(const Model& model, const Session& session, const Observed& whole) {
  Case bad{session, {toleranceOf(model, session), false, false}};
  const Outcome& outcome = whole.outcome;
  std::vector<int> steps;
  if (whole.profile.firstBadStep >= 0) steps.push_back(whole.profile.firstBadStep);
  if (const auto step = std::ranges::find_if(outcome.steps, isBad); step != outcome.steps.end())
    steps.push_back(step->step);
  if (outcome.failure) steps.push_back(outcome.failure->place.value_or(Place()).step);
  if (steps.empty()) return symptomsOf(outcome, bad.rules).empty() ? std::nullopt : std::optional(bad);
  (session.train ? bad.session.train->steps : bad.session.generate->tokens) = std::ranges::min(steps) + 1;
  bad.session = withoutExpectations(bad.session);
  return bad;
}

}  // namespace diagnosis
}  // namespace hookscope
