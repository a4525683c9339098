#include "core/trace/step_curves.h"

#include <algorithm>

#include "core/trace/magnitudes.h"

namespace hookscope {
namespace {

constexpr size_t kLeastRoom = 16;

struct Seen {
  Statistics magnitudes;
  SiteId peakSite = kNoSite;
};

template <class Key>
void see(std::map<Key, Seen>& all, const Key& key, const TensorRecord& tensor, SiteId site) {
  if (!isFloat(tensor.dtype) || (tensor.statistics.nan == 0 && looksMasked(tensor))) return;
  Seen& seen = all[key];
  if (tensor.statistics.absMax() >= seen.magnitudes.max) seen.peakSite = site;
  addMagnitudes(seen.magnitudes, tensor.statistics);
}

template <class Key>
void addSeen(std::map<Key, MagnitudeCurves>& all, const std::map<Key, Seen>& seenByKey, int step, size_t room) {
  for (const auto& [key, seen] : seenByKey) {
    MagnitudeCurves& curves = all[key];
    const Statistics& s = seen.magnitudes;
    if (s.finite() < s.count) curves.largest.add(step, s.nan > 0 ? NAN : INFINITY, room, seen.peakSite);
    if (s.finite() == 0) continue;
    curves.largest.add(step, s.max, room, seen.peakSite);
    curves.rootMeanSquare.add(step, rootMeanSquare(s), room);
  }
}

int lastStepOf(const std::pair<const std::string, MagnitudeCurves>& hook) {
  const auto& stretches = hook.second.largest.stretches();
  return stretches.empty() ? -1 : stretches.back().last;
}

}  // namespace

void Curve::Stretch::absorb(const Stretch& other) {
  first = std::min(first, other.first);
  last = std::max(last, other.last);
  if (other.low < low) {
    low = other.low;
    lowStep = other.lowStep;
  }
  if (other.high > high) {
    high = other.high;
    highStep = other.highStep;
    highSite = other.highSite;
  }
  if (other.flaw > flaw || (other.flaw == flaw && other.flawStep < flawStep)) {
    flaw = other.flaw;
    flawStep = other.flawStep;
  }
}

void Curve::add(int step, double value, size_t room, SiteId site) {
  Stretch one{.first = step, .last = step, .lowStep = step, .highStep = step, .highSite = site, .flawStep = step};
  if (std::isfinite(value)) {
    one.low = one.high = value;
  } else {
    one.flaw = std::isnan(value) ? Flaw::Nan : Flaw::Infinity;
  }
  room = std::max(room, kLeastRoom);
  if (stretches_.size() >= room) fold(room);
  const bool isNewest = stretches_.empty() || stretches_.back().last < step;
  const auto place = isNewest ? stretches_.end() : std::ranges::lower_bound(stretches_, step, {}, &Stretch::last);
  if (place != stretches_.end() && place->first <= step) {
    place->absorb(one);
  } else {
    stretches_.insert(place, one);
  }
}

void Curve::fold(size_t room) {
  const auto exact = stretches_.end() - static_cast<std::ptrdiff_t>(room / 4);
  std::vector<Stretch> folded;
  folded.reserve(room);
  // All old stretches have one width, so that the plot is equally fine from its start.
  for (;; foldedWidth_ *= 2) {
    folded.clear();
    for (auto old = stretches_.begin(); old != exact && folded.size() <= room / 2; ++old) {
      if (!folded.empty() && folded.back().first / foldedWidth_ == old->first / foldedWidth_) {
        folded.back().absorb(*old);
      } else {
        folded.push_back(*old);
      }
    }
    if (folded.size() <= room / 2) break;
  }
  folded.insert(folded.end(), exact, stretches_.end());
  stretches_ = std::move(folded);
}

const Curve::Stretch* Curve::at(int step) const {
  const auto found = std::ranges::lower_bound(stretches_, step, {}, &Stretch::last);
  return found != stretches_.end() && found->first <= step ? &*found : nullptr;
}

void StepCurves::addStep(const StepEvent& step, bool isSupplement) {
  if (steps == 0) firstStep = step.step;
  steps += !isSupplement;
  skippedSteps += step.skipped;
  if (!isSupplement) last = step;
  if (step.hasLoss) {
    loss.add(step.step, step.loss, room);
    scale.add(step.step, step.scale, room);
  }
  if (step.skipped) skips.add(step.step, 1, room);
  // A step that the loss scaler skips has its own mark, and is no fault.
  if (step.hasGradientNorm && (!step.skipped || std::isfinite(step.gradientNorm))) {
    gradientNorm.add(step.step, step.gradientNorm, room);
  }
}

void StepCurves::addHooks(int step, std::span<const HookEvent* const> events) {
  std::map<std::string, Seen> seen;
  for (const HookEvent* event : events) {
    if (seen.size() == kMostHooks && !seen.contains(event->name)) continue;
    for (const Capture& capture : event->captures) see(seen, event->name, capture.handed, event->place.site);
  }
  addSeen(hooks, seen, step, room);
  while (hooks.size() > kMostHooks) hooks.erase(std::ranges::min_element(hooks, {}, lastStepOf));
}

void StepCurves::addSites(int step, const std::vector<EventPtr>& events) {
  std::map<SiteId, Seen> seenOutputs;
  std::map<SiteId, Seen> seenGradients;
  for (const EventPtr& event : events) {
    if (const auto* call = std::get_if<CallEvent>(event.get())) {
      const SiteId site = call->place.site;
      call->output.forEachLeaf([&](const TensorRecord& output) { see(seenOutputs, site, output, site); });
    } else if (const auto* gradient = std::get_if<GradientEvent>(event.get())) {
      see(seenGradients, gradient->place.site, gradient->gradient, gradient->place.site);
    }
  }
  addSeen(outputs, seenOutputs, step, room);
  addSeen(gradients, seenGradients, step, room);
}

StepCurves StepCurves::narrowedTo(SiteId site) const {
  StepCurves copy{room, steps, skippedSteps, firstStep, last, loss, gradientNorm, scale, skips, hooks};
  if (outputs.contains(site)) copy.outputs[site] = outputs.at(site);
  if (gradients.contains(site)) copy.gradients[site] = gradients.at(site);
  return copy;
}

size_t StepCurves::bytes() const {
  size_t stretches = 0;
  for (const Curve* curve : {&loss, &gradientNorm, &scale, &skips}) stretches += curve->stretches().capacity();
  const auto count = [&](const auto& all) {
    for (const auto& [key, curves] : all) {
      stretches += curves.largest.stretches().capacity() + curves.rootMeanSquare.stretches().capacity();
    }
  };
  count(hooks);
  count(outputs);
  count(gradients);
  return stretches * sizeof(Curve::Stretch);
}

}  // namespace hookscope
