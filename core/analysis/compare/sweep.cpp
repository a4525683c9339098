#include "core/analysis/compare/sweep.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/session_variants.h"
#include "core/base/text.h"
#include "core/engine/engine.h"
#include "core/engine/setup.h"
#include "core/engine/shared_inputs.h"
#include "core/hooks/check.h"
#include "core/ops/elementwise.h"
#include "core/session/session_file.h"

namespace hookscope::compare {
namespace {

const std::vector<std::string> kNames{"outputs", "inputs", "grads"};

/// The number that a sweep follows.
class Measure {
 public:
  explicit Measure(std::string text) : text_(std::move(text)), expression_(parse(text_)) {}

  bool readsGradients() const { return std::ranges::count(expression_.uses(kNames), "grads", &NameUse::name) > 0; }

  /// Leaves out the backward pass where it changes nothing, and keeps labels among the inputs in reach.
  Session prepare(const Session& given) const {
    if (readsGradients() && !given.backward) fail("value: it reads grads, and the session has no loss");
    Session session = withoutWatching(given);
    allowInputsOf(text_, session);
    return session.train || readsGradients() ? session : withoutLoss(session);
  }

  double of(const ResultEvent& result, const Object& inputs) const {
    Scope scope{{"inputs", inputs}, {"outputs", Object::list()}, {"grads", Object::dict()}};
    for (const TensorRecord& output : result.outputs) scope["outputs"].items.push_back(widened(output));
    for (const NamedRecord& gradient : result.gradients) scope["grads"].add(gradient.name, widened(gradient.record));
    try {
      const Object value = expression_.run(scope);
      if (value.isLeaf() && value.leaf.count() != 1) {
        throw error("it has shape {}, and must be one number", toString(value.leaf.shape()))
            .withHint("Index it, or take its sum() or mean().");
      }
      if (!value.isLeaf()) fail("it must be one number that is computed from outputs or grads");
      return value.leaf.item();
    } catch (Error& problem) {
      throw problem.within("value");
    }
  }

 private:
  static Expression parse(const std::string& text) {
    try {
      Expression expression = Expression::parse(text);
      checkNames(expression, kNames);
      return expression;
    } catch (Error& problem) {
      throw problem.within("value");
    }
  }

  static Object widened(const TensorRecord& record) {
    const Tensor tensor = record.values->load();
    return Object::of(isLowPrecision(tensor.dtype()) ? ops::cast(tensor, DType::Float32) : tensor);
  }

  std::string text_;
  Expression expression_;
};

size_t positionOfHook(const Session& session, const std::string& name) {
  const auto found = std::ranges::find(session.hooks, name, &HookSpec::name);
  if (found == session.hooks.end()) {
    std::vector<std::string> names;
    names.reserve(session.hooks.size());
    for (const HookSpec& hook : session.hooks) names.push_back(hook.name);
    throw error("the session has no hook \"{}\"", name)
        .inFile(session.file.string())
        .withHint(names.empty() ? "Add a [[hook]] with an edit." : suggestion(name, names));
  }
  if (trimmed(found->edit).empty() || found->kind == HookKind::StateDict)
    throw error("hook \"{}\" edits nothing in a run, so there is nothing to sweep", name).inFile(session.file.string());
  return found - session.hooks.begin();
}

Object inputsOf(const Model& model, const Session& session) {
  const engine::Setup setup(model, session);
  return engine::inputsByName(model.graph,
                              session.train ? setup.batches.at(session.train->steps - 1) : setup.firstBatch);
}

/// Empty if the value cannot be taken there, which takes nothing from the sweep itself.
std::optional<double> valueInOtherRun(const std::shared_ptr<const Model>& own, const Session& session,
                                      const Measure& measure, const Object& inputs, const Cancellation& cancellation) {
  try {
    Session other = withoutWatching(openSession(session.other));
    const auto model = isSameFile(other.model, session.model) ? own : loadModelOf(other);
    if (borrowsInputs(other, session)) other.inputs = borrowedInputs(*own, session, *model);
    const Trace trace = Engine(model).run(other, {.control = cancellation.control()});
    return trace.result() != nullptr ? std::optional(measure.of(*trace.result(), inputs)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

const SweepPoint* Sweep::strongest() const {
  const auto effectOf = [&](const SweepPoint& point) -> double {
    if (!point.value) return -1;
    if (std::isfinite(*point.value) != std::isfinite(baseline)) return INFINITY;
    return std::isfinite(baseline) ? std::abs(*point.value - baseline) : 0;
  };
  const auto found = std::ranges::max_element(points, {}, effectOf);
  return found != points.end() && effectOf(*found) > 0 ? &*found : nullptr;
}

Sweep sweepHook(const std::shared_ptr<const Model>& model, const Session& session, const std::string& hook,
                const std::string& value, const Cancellation& cancellation,
                const std::function<void(const Sweep&)>& onProgress) {
  const size_t position = positionOfHook(session, hook);
  if (trimmed(value).empty() && !session.backward)
    throw Error("there is nothing to measure").withHint("Give a value such as outputs[0][0, 3], or set a loss.");
  Sweep sweep{.hook = hook, .value = trimmed(value).empty() ? session.backward->loss : value};
  const Measure measure(sweep.value);
  Session trial = measure.prepare(session);
  if (trial.hooks[position].kind == HookKind::Gradient && !trial.backward) {
    throw Error("a gradient hook cannot change this value")
        .withHint("Measure a kept gradient, as in norm(grads['name']).");
  }
  trial.hooks[position].enabled = true;
  const Object inputs = inputsOf(*model, trial);
  const HookSpec swept = trial.hooks[position];
  const std::vector<SiteMatch> sites = matchSites(model->sites(), swept.at);
  sweep.sites = sites.size();

  // The hook stays, turned off, so that one run of the other session serves all its sites.
  trial.hooks[position].enabled = false;
  Engine engine(model);
  const RunOptions options{.reuse = true, .control = cancellation.control()};
  const Trace plain = engine.run(trial, options);
  if (plain.failure() != nullptr) throw Error(plain.failure()->error);
  if (plain.result() == nullptr) return sweep;
  sweep.baseline = measure.of(*plain.result(), inputs);
  if (readsOtherRun(swept)) sweep.other = valueInOtherRun(model, session, measure, inputs, cancellation);
  if (onProgress) onProgress(sweep);

  std::optional<Error> firstFailure;
  HookSpec& single = *trial.hooks.insert(trial.hooks.begin() + static_cast<ptrdiff_t>(position), swept);
  single.id = newHookId();
  for (const SiteMatch& site : sites) {
    if (cancellation.isCancelled()) return sweep;
    single.at = site.label;
    const Trace trace = engine.run(trial, options);
    SweepPoint point{site.site, site.label};
    if (const FailureEvent* failure = trace.failure()) {
      point.failure = failure->error.message();
      if (!firstFailure) firstFailure = failure->error;
    } else if (const ResultEvent* result = trace.result()) {
      point.value = measure.of(*result, inputs);
      point.opsRun = result->opsRun;
    } else {
      return sweep;
    }
    sweep.points.push_back(std::move(point));
    if (onProgress) onProgress(sweep);
  }
  if (firstFailure &&
      std::ranges::none_of(sweep.points, [](const SweepPoint& point) { return point.value.has_value(); }))
    throw Error(*firstFailure);
  return sweep;
}

}  // namespace hookscope::compare
