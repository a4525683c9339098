#include "core/engine/reuse.h"

#include <algorithm>
#include <cstring>

#include "core/graph/reads.h"

namespace hookscope::engine {
namespace {

constexpr size_t kMostCheckpoints = 256;
constexpr const char* kHistory = "history";

bool holdSameValues(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  const Tensor x = a.contiguous();
  const Tensor y = b.contiguous();
  return a.count() == 0 || visitElement(a.dtype(), [&]<class T>(T) {
           return std::memcmp(x.data<T>(), y.data<T>(), a.count() * sizeof(T)) == 0;
         });
}

/// A breakpoint counts as a change, so that it is reached again.
bool differ(const std::vector<AttachedHook>& before, const std::vector<AttachedHook>& now) {
  return !areAlike(before, now) ||
         std::ranges::any_of(now, [](const AttachedHook& h) { return h.hook->pauseIf.has_value(); });
}

class Comparison {
 public:
  Comparison(const Graph& graph, const Setup& before, const Setup& now) : graph_(graph), before_(before), now_(now) {}

  bool changesValue(ValueId value) const {
    return value != kNone && (changesEnd(graph_.values[value].site) ||
                              before_.precision.storedAs[value] != now_.precision.storedAs[value]);
  }

  bool changesStep(const Step& step) const {
    bool changed = false;
    forEachRead(graph_, step, [&](ValueId value) { changed = changed || changesValue(value); });
    if (changed) return true;
    if (step.kind == Step::Kind::Enter) return changesBeginning(graph_.calls[step.index].site);
    if (step.kind == Step::Kind::Leave) return changesEnd(graph_.calls[step.index].site);
    const Node& node = graph_.nodes[step.index];
    const auto anyValue = [&](const std::vector<ValueId>& values) {
      return std::ranges::any_of(values, [&](ValueId value) { return changesValue(value); });
    };
    return changesBeginning(node.site) || changesEnd(node.site) || anyValue(node.outputs) ||
           before_.precision.nodes[step.index] != now_.precision.nodes[step.index] ||
           std::ranges::any_of(node.regions, [&](const Region& region) {
             return anyValue(region.inputs) ||
                    std::ranges::any_of(region.steps, [&](const Step& inner) { return changesStep(inner); });
           });
  }

 private:
  bool changesBeginning(SiteId site) const { return differ(before_.hooks->at(site)->pre, now_.hooks->at(site)->pre); }
  bool changesEnd(SiteId site) const {
    const SiteHooks& before = *before_.hooks->at(site);
    const SiteHooks& now = *now_.hooks->at(site);
    return differ(before.forward, now.forward) || !areAlike(before.gradient, now.gradient);
  }

  const Graph& graph_;
  const Setup& before_;
  const Setup& now_;
};

}  // namespace

Reuse::Reuse(const Graph& graph) : graph_(graph), spacing_(graph.main.steps.size() / kMostCheckpoints + 1) {}

size_t Reuse::firstChangedStep(const Setup& setup) const {
  if (!setup_ || setup.hasBackward != setup_->hasBackward || setup.weights.version() != setup_->weights.version() ||
      !std::ranges::equal(inputsByName(graph_, setup.firstBatch).leaves(),
                          inputsByName(graph_, setup_->firstBatch).leaves(), holdSameValues)) {
    return 0;
  }
  const Comparison comparison(graph_, *setup_, setup);
  if (std::ranges::any_of(graph_.main.inputs, [&](ValueId input) { return comparison.changesValue(input); })) return 0;
  const std::vector<Step>& steps = graph_.main.steps;
  return std::ranges::find_if(steps, [&](const Step& step) { return comparison.changesStep(step); }) - steps.begin();
}

void Reuse::begin(const std::shared_ptr<const Setup>& setup, Run& run, ForwardPass& pass) {
  Cache& cache = Cache::shared();
  const std::shared_ptr<const History> history = cache.find<History>({owner_, kHistory});
  // A user who steps from the start wants to see the start.
  const bool canReuse = history && run.recorder.isWatched() == wasWatched_ && !run.stepper.isDueAt(0);
  const size_t limit = canReuse ? firstChangedStep(*setup) : 0;
  setup_ = setup;
  wasWatched_ = run.recorder.isWatched();
  cache.drop({owner_, kHistory});

  std::shared_ptr<const Checkpoint> checkpoint;
  while (!steps_.empty() && !checkpoint) {
    const size_t step = *steps_.rbegin();
    if (step <= limit) checkpoint = cache.find<Checkpoint>({owner_, std::to_string(step)});
    if (checkpoint) break;
    cache.drop({owner_, std::to_string(step)});
    steps_.erase(step);
  }
  if (checkpoint) {
    run.history = *history;
    run.history.truncate(checkpoint->history);
    pass.restore(*checkpoint);
    for (const EventPtr& event : run.history.events) run.recorder.send(event);
  }
  run.recorder.logTo(&run.history.events);
}

void Reuse::beforeStep(size_t step, const Run& run, const ForwardPass& pass) {
  const bool isDue = step >= (steps_.empty() ? 0 : *steps_.rbegin()) + spacing_ || step + 1 == graph_.main.steps.size();
  if (!isDue || steps_.contains(step) || run.stepper.wasSteered()) return;
  const auto checkpoint = std::make_shared<const Checkpoint>(pass.checkpoint(step));
  size_t bytes = checkpoint->callCounts.size() * sizeof(int);
  for (const auto& [value, tensor] : checkpoint->values)
    bytes += tensor.storage()->isWeight() ? 0 : tensor.storage()->bytes();
  Cache::shared().put({owner_, std::to_string(step)}, checkpoint, bytes);
  steps_.insert(step);
}

void Reuse::end(const Run& run, const ForwardPass& pass) {
  run.recorder.logTo(nullptr);
  const size_t bytes = run.history.events.size() * sizeof(Event) + (run.setup.hasBackward ? pass.computedBytes() : 0);
  Cache::shared().put({owner_, kHistory}, std::make_shared<const History>(run.history), bytes);
}

}  // namespace hookscope::engine
