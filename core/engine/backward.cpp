#include "core/engine/backward.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/engine/progress.h"

namespace hookscope::engine {
namespace {

std::unordered_map<uint32_t, SiteId> keptSlots(const Run& run) {
  std::set<SiteId> sites;
  for (const SiteMatch& match : run.setup.kept) sites.insert(match.site);
  if (run.setup.steps > 0) {
    for (const Value& value : run.graph.values) {
      if (value.role == ValueRole::Parameter && value.isTrainable) sites.insert(value.site);
    }
  }
  std::unordered_map<uint32_t, SiteId> slots;
  for (const Leaf& leaf : run.history.leaves) {
    if (sites.contains(leaf.site)) slots[leaf.slot] = leaf.site;
  }
  return slots;
}

class BackwardPass {
 public:
  explicit BackwardPass(Run& run)
      : run_(run), history_(run.history), kept_(keptSlots(run)), pass_(history_.tape, wantedSlots()) {
    for (const GradientWatch& watch : history_.gradientWatches) watches_[watch.slot].push_back(&watch);
    for (const CastWatch& watch : history_.castWatches) casts_[watch.slot] = &watch;
  }

  std::map<SiteId, Tensor> run(const std::vector<Seed>& seeds) {
    for (const Seed& seed : seeds) {
      if (seed.tensor.slot() != 0) pass_.accumulate(seed.tensor.slot(), seed.gradient);
    }
    const uint32_t size = history_.tape.size();
    Progress progress(run_, Phase::Backward, size);
    auto callEnd = history_.callEnds.rbegin();
    for (uint32_t slot = size; slot > 0; --slot) {
      for (; callEnd != history_.callEnds.rend() && callEnd->tapeSize >= slot; ++callEnd) enter(*callEnd);
      progress.reach(size - slot);
      if (!pass_.gradient(slot).defined()) continue;
      runHooks(slot);
      report(slot);
      propagate(slot);
    }
    return std::move(gradients_);
  }

 private:
  static Place backward(Place place) {
    place.phase = Phase::Backward;
    return place;
  }

  std::vector<uint32_t> wantedSlots() const {
    std::vector<uint32_t> slots;
    slots.reserve(kept_.size() + history_.gradientWatches.size());
    for (const auto& [slot, site] : kept_) slots.push_back(slot);
    for (const GradientWatch& watch : history_.gradientWatches) slots.push_back(watch.slot);
    return slots;
  }

  /// Stops here if the user asked to, unless no gradient comes this way.
  void enter(const CallEnd& call) {
    std::vector<uint32_t> reached = call.outputSlots;
    std::erase_if(reached, [&](uint32_t slot) { return !pass_.gradient(slot).defined(); });
    if (reached.empty() || !run_.stepper.isDueAt(call.depth)) return;
    Frame frame{.place = backward(call.place), .depth = call.depth, .output = Object::list()};
    for (const uint32_t slot : call.outputSlots) {
      frame.output.items.push_back(pass_.gradient(slot).defined() ? Object::of(pass_.gradient(slot)) : Object());
    }
    if (call.outputSlots.size() == 1) frame.output = Object(frame.output.items[0]);
    run_.stepper.pause(frame, Moment::Gradient);
    const Tensors edited = frame.output.leaves();
    for (size_t i = 0; i < reached.size(); ++i) pass_.replace(reached[i], edited[i]);
  }

  void runHooks(uint32_t slot) {
    const auto found = watches_.find(slot);
    if (found == watches_.end()) return;
    for (const GradientWatch* watch : found->second) {
      Frame frame{.place = backward(watch->place), .depth = watch->depth, .hooks = watch->hooks};
      // For a gradient hook the call is the gradient's arrival, so one attached during a pause still counts.
      if (run_.stepper.wasSteered()) frame.hooks = run_.hooks->at(watch->place.site);
      if (frame.hooks->gradient.empty()) continue;
      frame.output = Object::of(pass_.gradient(slot));
      run_.failedAt = frame.place;
      run_.hookRunner.runGradient(frame, watch->index);
      run_.failedAt.reset();
      pass_.replace(slot, frame.output.leaf);
    }
  }

  void report(uint32_t slot) {
    const Tensor& gradient = pass_.gradient(slot);
    if (const auto site = kept_.find(slot); site != kept_.end()) gradients_[site->second] = gradient;
    if (const auto found = watches_.find(slot); found != watches_.end() && run_.recorder.isWatched()) {
      const TensorRecord record = run_.recorder.record(gradient, Recorder::Values::IfRoom);
      for (const GradientWatch* watch : found->second) {
        run_.recorder.send(GradientEvent{backward(watch->place), watch->index, record});
      }
    }
    if (const auto found = casts_.find(slot); found != casts_.end() && pass_.isNeeded(found->second->sourceSlot)) {
      const CastWatch& cast = *found->second;
      const DType to = history_.tape.gradientDType(cast.sourceSlot);
      if (to == gradient.dtype()) return;
      CastLoss loss;
      convert(gradient, to, &loss);
      run_.recorder.send(CastEvent{backward(cast.place), cast.value, gradient.dtype(), to,
                                   "a gradient goes back through the cast", gradient.count(), loss});
    }
  }

  void propagateObserved(uint32_t slot, const Place& place) {
    const Tensor arrived = pass_.gradient(slot);
    pass_.propagate(slot, [&](uint32_t input, const Tensor& handed) {
      run_.observer->handedBack({backward(place), slot, input, arrived, handed, pass_.gradient(input)});
    });
  }

  void propagate(uint32_t slot) {
    const auto call = std::ranges::lower_bound(history_.callEnds, slot, {}, &CallEnd::tapeSize);
    try {
      if (run_.observer == nullptr) {
        pass_.propagate(slot);
      } else {
        propagateObserved(slot, call != history_.callEnds.end() ? call->place : Place{.step = run_.step});
      }
    } catch (Error& problem) {
      if (call == history_.callEnds.end()) throw problem.within("the gradient of the loss");
      run_.failedAt = backward(call->place);
      throw problem.within("the gradient of " + run_.model.sites()[call->place.site].label())
          .inFile(run_.model.path.string());
    }
  }

  Run& run_;
  const History& history_;
  std::unordered_map<uint32_t, SiteId> kept_;
  ops::Backpropagation pass_;
  std::unordered_map<uint32_t, std::vector<const GradientWatch*>> watches_;
  std::unordered_map<uint32_t, const CastWatch*> casts_;
  std::map<SiteId, Tensor> gradients_;
};

}  // namespace

std::map<SiteId, Tensor> runBackward(Run& run, const std::vector<Seed>& seeds) { return BackwardPass(run).run(seeds); }

}  // namespace hookscope::engine
