#include "core/analysis/diagnose/lab.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/session_variants.h"
#include "core/engine/stepper.h"
#include "core/tensor/weight_cache.h"

namespace hookscope::diagnosis {
namespace {

/// Ends a run that is stopped, or past saving.
class Lookout : public RunObserver {
 public:
  Lookout(std::stop_token stop, const Profile* shadow) : stop_(std::move(stop)), shadow_(shadow) {}

  void computed(const OpComputed& op) override {
    if (stop_.stop_requested()) throw engine::Cancelled();
    if (shadow_ == nullptr || op.results.empty() || !isAllNan(op.results[0])) return;
    const Call* exact = shadow_->find({op.node, op.place.site, op.place.call});
    if (exact != nullptr && exact->statistics.nan == 0) throw engine::Cancelled();
  }

  void handedBack(const GradientHanded&) override {
    if (stop_.stop_requested()) throw engine::Cancelled();
  }

 private:
  static bool isAllNan(const Tensor& tensor) {
    // A few NaN may be a branch that `where` is about to drop.
    constexpr int64_t kFewest = 1024;
    return tensor.defined() && isFloat(tensor.dtype()) && tensor.count() >= kFewest && std::isnan(tensor.at(0)) &&
           statisticsOf(tensor).nan == tensor.count();
  }

  std::stop_token stop_;
  const Profile* shadow_;
};

}  // namespace

Trace Lab::run(const Session& session, const RunOptions& options, Profiler* profiler) {
  Trace trace(model_.graph.sites);
  // Most diagnoses end within these runs, before copies of all weights in two precisions would have paid.
  constexpr int kRunsWithoutKeeping = 12;
  const PassingCopies copies(++runs_ <= kRunsWithoutKeeping);
  engine_.run(session, options, [&](const EventPtr& event) {
    if (const auto* cast = std::get_if<CastEvent>(event.get()); cast != nullptr && profiler != nullptr)
      profiler->noteCast(*cast);
    trace.add(event);
  });
  if (options_.stop.stop_requested()) throw Stopped();
  return trace;
}

Trace Lab::trace(const Session& session) {
  Lookout lookout(options_.stop, nullptr);
  return run(session, {.watch = options_.watch, .observer = &lookout});
}

ObservedPtr Lab::observe(const Session& session, std::optional<Trace>* trace) {
  Profiler profiler(model_.graph, options_.stop, std::nullopt);
  // A watched run computes gradients that no result needs, so it would not be judged as the others are.
  const bool isShared = trace != nullptr && !(options_.watch && session.backward);
  Trace own = run(isShared ? session : withoutWatching(session),
                  {.watch = isShared && options_.watch, .observer = &profiler}, &profiler);
  const auto observed = std::make_shared<const Observed>(Observed{Outcome(own), profiler.take()});
  if (trace != nullptr) *trace = isShared ? std::move(own) : this->trace(session);
  return observed;
}

CloseUp Lab::closeUp(const Session& session, const Focus& focus) {
  Profiler profiler(model_.graph, options_.stop, focus);
  run(withoutWatching(session), {.observer = &profiler});
  return profiler.take().closeUp;
}

Outcome Lab::attempt(const Session& session, const Profile* shadow) {
  Lookout lookout(options_.stop, shadow);
  return Outcome(run(withoutWatching(session), {.reuse = true, .observer = &lookout}));
}

void Lab::beginPart(int part, int parts) {
  part_ = part;
  parts_ = parts;
}

void Lab::report(const std::string& stage, double fraction) {
  reached_ = std::max(reached_, (part_ + fraction) / parts_);
  if (options_.progress) options_.progress(stage, reached_);
}

}  // namespace hookscope::diagnosis
