#pragma once

#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <vector>

#include "core/trace/events.h"
#include "core/trace/step_curves.h"

namespace hookscope {

/// All that is known of one run, which panels and reports read. It belongs to one thread. What it hands out
/// lives as long as it does, but for calls, gradients and casts: of those it keeps only the newest training step's.
class Trace {
 public:
  enum class State : uint8_t { Running, Paused, Done, Failed, Cancelled };

  /// What happened at one site, in order of arrival.
  struct SiteHistory {
    std::vector<const CallEvent*> calls;
    std::vector<const GradientEvent*> gradients;
    std::vector<const HookEvent*> hooks;
    std::vector<const CastEvent*> casts;
  };

  enum class Past : uint8_t {
    /// Every hook event and step stays, as a report needs.
    Kept,
    /// Hook events go with their step's calls, and curves() sums them up. Training then takes bounded memory.
    Folded,
  };

  explicit Trace(std::shared_ptr<const SiteTree> sites, Past past = Past::Kept);
  void add(const EventPtr& event);

  const SiteTree& sites() const { return *sites_; }
  State state() const { return state_; }
  const ProgressEvent& progress() const { return progress_; }

  /// All sites together.
  const SiteHistory& all() const { return all_; }
  const SiteHistory& at(SiteId site) const { return bySite_[site]; }

  /// With Past::Folded, of a long training only the newest.
  const std::vector<StepEvent>& steps() const { return steps_; }
  /// Of all steps. Empty with Past::Kept.
  const StepCurves& curves() const { return curves_; }
  /// Keeps the present step's calls, gradients and casts alive. It is another pointer once they were let go.
  std::shared_ptr<const void> holdStep() const { return stepEvents_; }

  const std::vector<HookSummary>& hookSummaries() const { return hookSummaries_; }
  /// The calls, over all its sites, in which the hook ran.
  int callsOf(HookId hook) const;
  const std::vector<const PauseEvent*>& pauses() const { return pauses_; }
  /// Each is null unless the run is in that state.
  const PauseEvent* currentPause() const { return state_ == State::Paused ? pauses_.back() : nullptr; }
  const ResultEvent* result() const { return result_; }
  const FailureEvent* failure() const { return failure_; }

 private:
  void keepInStep(const EventPtr& event, int step);
  void addStep(const StepEvent& step);
  void countCall(const HookEvent& event);

  std::shared_ptr<const SiteTree> sites_;
  Past past_;
  StepCurves curves_;
  std::vector<EventPtr> events_;
  std::shared_ptr<std::vector<EventPtr>> stepEvents_ = std::make_shared<std::vector<EventPtr>>();
  int step_ = 0;
  std::vector<StepEvent> steps_;
  State state_ = State::Running;
  ProgressEvent progress_;
  SiteHistory all_;
  std::vector<SiteHistory> bySite_;
  std::vector<HookSummary> hookSummaries_;
  std::map<HookId, int> hookCalls_;
  std::set<std::tuple<HookId, SiteId, int, int>> gradientCalls_;
  std::vector<const PauseEvent*> pauses_;
  const ResultEvent* result_ = nullptr;
  const FailureEvent* failure_ = nullptr;
};

}  // namespace hookscope
