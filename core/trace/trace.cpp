#include "core/trace/trace.h"

namespace hookscope {

std::string HookEvent::keyOf(const Capture& capture) const {
  return fmt::format("{}/{}/{}/{}", name, siteLabel, place.call, capture.slot);
}

Trace::Trace(std::shared_ptr<const SiteTree> sites) : sites_(std::move(sites)), bySite_(sites_->size()) {}

void Trace::add(const EventPtr& event) {
  if (const auto* progress = std::get_if<ProgressEvent>(event.get())) {
    progress_ = *progress;
    return;
  }
  events_.push_back(event);
  const auto file = [&](const auto* item, auto list) {
    (all_.*list).push_back(item);
    (bySite_[item->place.site].*list).push_back(item);
  };
  if (const auto* call = std::get_if<CallEvent>(event.get())) {
    file(call, &SiteHistory::calls);
  } else if (const auto* gradient = std::get_if<GradientEvent>(event.get())) {
    file(gradient, &SiteHistory::gradients);
  } else if (const auto* hook = std::get_if<HookEvent>(event.get())) {
    countCall(*hook);
    file(hook, &SiteHistory::hooks);
  } else if (const auto* cast = std::get_if<CastEvent>(event.get())) {
    file(cast, &SiteHistory::casts);
  } else if (const auto* start = std::get_if<StartEvent>(event.get())) {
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
