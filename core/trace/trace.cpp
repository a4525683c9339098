#include "core/trace/trace.h"

#include <algorithm>
#include <utility>

namespace hookscope {

std::string HookEvent::keyOf(const Capture& capture) const {
  return fmt::format("{}/{}/{}/{}", name, siteLabel, place.call, capture.slot);
}

Trace::Trace(std::shared_ptr<const SiteTree> sites, Past past)
    : sites_(std::move(sites)), past_(past), bySite_(sites_->size()) {}

void Trace::add(const EventPtr& event) {
  if (const auto* progress = std::get_if<ProgressEvent>(event.get())) {
    progress_ = *progress;
    return;
  }
  const auto file = [&](const auto* item, auto list) {
    (all_.*list).push_back(item);
    (bySite_[item->place.site].*list).push_back(item);
  };
  const auto fileInStep = [&](const auto* item, auto list) {
    if (item == nullptr) return false;
    keepInStep(event, item->place.step);
    file(item, list);
    return true;
  };
  if (fileInStep(std::get_if<CallEvent>(event.get()), &SiteHistory::calls) ||
      fileInStep(std::get_if<GradientEvent>(event.get()), &SiteHistory::gradients) ||
      fileInStep(std::get_if<CastEvent>(event.get()), &SiteHistory::casts)) {
    return;
  }
  if (const auto* step = std::get_if<StepEvent>(event.get())) return addStep(*step);
  if (const auto* hook = std::get_if<HookEvent>(event.get())) {
    past_ == Past::Folded ? keepInStep(event, hook->place.step) : events_.push_back(event);
    countCall(*hook);
    return file(hook, &SiteHistory::hooks);
  }

  events_.push_back(event);
  if (const auto* start = std::get_if<StartEvent>(event.get())) {
    hookSummaries_ = start->hooks;
  } else if (const auto* pause = std::get_if<PauseEvent>(event.get())) {
    pauses_.push_back(pause);
    state_ = State::Paused;
  } else if (const auto* result = std::get_if<ResultEvent>(event.get())) {
    result_ = result;
    state_ = State::Done;
  } else if (const auto* failure = std::get_if<FailureEvent>(event.get())) {
    failure_ = failure;
    state_ = State::Failed;
  } else {
    state_ = std::holds_alternative<CancelEvent>(*event) ? State::Cancelled : State::Running;
  }
}

void Trace::keepInStep(const EventPtr& event, int step) {
  if (std::exchange(step_, step) != step) {
    const auto forget = [this](SiteHistory& history) {
      history.calls.clear();
      history.gradients.clear();
      history.casts.clear();
      if (past_ == Past::Folded) history.hooks.clear();
    };
    if (past_ == Past::Folded) gradientCalls_.clear();
    forget(all_);
    std::ranges::for_each(bySite_, forget);
    stepEvents_ = std::make_shared<std::vector<EventPtr>>();
  }
  stepEvents_->push_back(event);
}

void Trace::addStep(const StepEvent& step) {
  constexpr std::ptrdiff_t kNewestSteps = 1024;
  steps_.push_back(step);
  if (past_ == Past::Kept) return;
  if (step_ == step.step) curves_.addHooks(step.step, all_.hooks);
  curves_.addStep(step);
  // Generated tokens are the run's answer, so they all stay.
  if (!step.token && std::ssize(steps_) >= 2 * kNewestSteps) steps_.erase(steps_.begin(), steps_.end() - kNewestSteps);
}

void Trace::countCall(const HookEvent& event) {
  // A gradient hook runs for each tensor of a call, which still counts once.
  if (event.kind == HookKind::Gradient &&
      !gradientCalls_.emplace(event.hook, event.place.site, event.place.step, event.place.call).second) {
    return;
  }
  ++hookCalls_[event.hook];
}

int Trace::callsOf(HookId hook) const {
  const auto found = hookCalls_.find(hook);
  return found == hookCalls_.end() ? 0 : found->second;
}

}  // namespace hookscope
