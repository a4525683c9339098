#include "ui/models/overview.h"

#include <QStringList>
#include <algorithm>
#include <utility>

#include "ui/state/discard.h"
#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

/// An empty one if the map has none.
template <class Map>
const typename Map::mapped_type& entryOf(const Map& map, typename Map::key_type key) {
  static const typename Map::mapped_type none;
  const auto found = map.find(key);
  return found == map.end() ? none : found->second;
}

}  // namespace

const CallEvent* findCall(const Trace& trace, SiteId site, int call) {
  const auto& calls = trace.at(site).calls;
  const auto found =
      std::find_if(calls.rbegin(), calls.rend(), [call](const CallEvent* event) { return event->place.call == call; });
  return found == calls.rend() ? nullptr : *found;
}

int presentCall(const Trace& trace, SiteId site, int call) {
  const auto& calls = trace.at(site).calls;
  if (calls.empty() || call >= calls.front()->place.call) return call;
  return calls[static_cast<size_t>(call) % calls.size()]->place.call;
}

bool isTraining(const Trace& trace) { return trace.state() == Trace::State::Running && !trace.steps().empty(); }

Overview& Overview::of(ViewState& state) {
  auto* existing = state.findChild<Overview*>(QString(), Qt::FindDirectChildrenOnly);
  return existing ? *existing : *new Overview(state);
}

Overview::Overview(ViewState& state) : QObject(&state), state_(state) {
  connect(&state, &ViewState::modelChanged, this, &Overview::readModel);
  connect(&state, &ViewState::traceReset, this, &Overview::restart);
  connect(&state, &ViewState::traceGrew, this, &Overview::readEvents);
  connect(&state, &ViewState::hookMarksChanged, this, &Overview::readHooks);
  if (state.model()) readModel();
}

void Overview::readModel() {
  auto old = std::exchange(outline_, Outline::of(state_.model()));
  facts_.assign(outline_->size(), {});
  hooks_.clear();
  earlier_.clear();
  unknownOps_.clear();
  for (SiteId site = 0; outline_->isSite(site); ++site) {
    if ((*outline_)[site].isUnknown) unknownOps_.push_back(site);
  }
  traceRead_ = nullptr;
  discard(std::exchange(read_, {}));
  emit outlineChanged();
  discard(std::move(old));
  restart();
  readHooks();
}

void Overview::restart() {
  const bool isNextStep = std::exchange(traceRead_, state_.trace()) == state_.trace();
  // A trace without steps has not moved on to another.
  earlier_.resize(isNextStep && !state_.trace()->steps().empty() ? outline_->size() : 0);
  for (ItemId item = 0; item < std::ssize(earlier_); ++item) {
    if (facts_[item].output) earlier_[item] = summary(item);
  }
  facts_.assign(outline_->size(), {});
  read_ = {};
  for (const SiteId site : unknownOps_) note(site, {Mark::Unknown, "Hookscope cannot run " + outline_->kindText(site)});
  readEvents();
}

void Overview::readEvents() {
  const Trace& trace = *state_.trace();
  const auto& casts = trace.all().casts;
  const auto readCasts = [&](Phase phase) {
    for (size_t i = read_.casts; i < casts.size(); ++i) {
      if (casts[i]->place.phase == phase) readCast(*casts[i]);
    }
  };
  // In the order of cause and effect, so that the first alarm is the cause.
  readCasts(Phase::Forward);
  for (; read_.calls < trace.all().calls.size(); ++read_.calls) readCall(*trace.all().calls[read_.calls]);
  readCasts(Phase::Backward);
  read_.casts = casts.size();
  for (; read_.gradients < trace.all().gradients.size(); ++read_.gradients) {
    const GradientEvent& event = *trace.all().gradients[read_.gradients];
    note(event.place.site, troubleOfGradient(event.gradient));
  }
  const FailureEvent* failure = trace.failure();
  if (failure && failure->place && outline_->isSite(failure->place->site) &&
      !(*outline_)[failure->place->site].isUnknown) {
    note(failure->place->site, {Mark::Failure, toQt(failure->error.message())});
  }
  emit changed();
}

void Overview::readCall(const CallEvent& call) {
  const SiteId site = call.place.site;
  const SiteKind kind = outline_->sites()[site].kind;
  std::vector<const TensorRecord*> outputs;
  call.output.forEachLeaf([&](const TensorRecord& output) { outputs.push_back(&output); });
  // What never runs itself takes its time and its result from what it holds.
  ItemId item = site;
  do {
    if (!outputs.empty()) facts_[item].output = outputs.front();
    facts_[item].seconds += call.seconds;
    facts_[item].isTimed = kind != SiteKind::Value;
    item = (*outline_)[item].parent;
  } while (item != kNone && kind != SiteKind::Value && !outline_->runsItself(item));

  if (kind == SiteKind::Op) {
    size_t next = 0;
    for (const SiteId child : outline_->sites()[site].children) {
      if (outline_->is(child, SiteKind::Value) && next < outputs.size()) facts_[child].output = outputs[next++];
    }
  }
  // A job tells of no ops, so its modules answer for the infinities that they give out.
  Trouble trouble = read_.judge.judge(call, state_.isJob() ? SiteKind::Op : kind);
  // Attention makes its own mask inside. An infinity that does harm there shows as a NaN, or in the op's result.
  const bool isInsideComposite = kind == SiteKind::Op && outline_->sites()[site].plainType.empty();
  if (isInsideComposite && trouble.mark == Mark::Infinity) trouble = {};
  if (const auto waiting = read_.lossyCasts.find(site); waiting != read_.lossyCasts.end()) {
    std::erase_if(waiting->second, [&](const CastEvent* cast) {
      if (cast->place.call != call.place.call) return false;
      const Trouble cause = troubleOfCast(*cast, &call);
      if (cause.isAlarm() || cause.mark > trouble.mark) trouble = cause;
      return true;
    });
  }
  if (trouble) read_.troubles[&call] = trouble;
  note(site, std::move(trouble));
}

void Overview::readCast(const CastEvent& cast) {
  for (ItemId item = cast.place.site; item != kNone; item = (*outline_)[item].parent) ++facts_[item].casts;
  if (!cast.loss.any()) return;
  if (cast.place.phase == Phase::Forward) {
    read_.lossyCasts[cast.place.site].push_back(&cast);
  } else {
    note(cast.place.site, troubleOfCast(cast, nullptr));
  }
}

void Overview::note(SiteId site, Trouble trouble) {
  if (!trouble) return;
  trouble.site = site;
  const auto keepFirstAlarm = [&](Trouble& kept) {
    if (!kept.isAlarm() && trouble.mark > kept.mark) kept = trouble;
  };
  keepFirstAlarm(read_.troublesByItem[site].own);
  if (outline_->shownAs(site) != site) keepFirstAlarm(read_.troublesByItem[outline_->shownAs(site)].own);
  for (ItemId item = site; item != kNone; item = (*outline_)[item].parent) {
    keepFirstAlarm(read_.troublesByItem[item].within);
  }
}

void Overview::readHooks() {
  if (!outline_) return;
  hooks_.clear();
  for (const auto& [site, marks] : state_.hookMarks()) {
    if (!outline_->isSite(site)) continue;
    const ItemId shown = outline_->shownAs(site);
    for (const HookMark& mark : marks) {
      hooks_[shown].own.push_back(mark);
      for (ItemId item = (*outline_)[shown].parent; item != kNone && mark.enabled; item = (*outline_)[item].parent) {
        auto& inside = hooks_[item].inside;
        const auto sameKind = [&](const HookMark& other) { return other.kind == mark.kind; };
        if (std::none_of(inside.begin(), inside.end(), sameKind)) inside.push_back(mark);
      }
    }
  }
  emit changed();
}

Summary Overview::summary(ItemId item) const {
  const Facts& facts = facts_[item];
  if (!facts.output && !earlier_.empty() && earlier_[item].hasRun && isTraining(*state_.trace())) return earlier_[item];
  Summary summary;
  if (facts.output) {
    summary = {facts.output->dtype, formatShape(facts.output->shape), true};
  } else if (const Value* declared = outline_->declared(item)) {
    summary = {declared->dtype, outline_->declaredShape(item)};
  }
  if (facts.isTimed) summary.seconds = facts.seconds;
  return summary;
}

const Trouble& Overview::trouble(ItemId item, bool inside) const {
  const Troubles& troubles = entryOf(read_.troublesByItem, item);
  return inside ? troubles.within : troubles.own;
}

const Overview::Hooks& Overview::hooksOf(ItemId item) const { return entryOf(hooks_, item); }

const Trouble& Overview::troubleOf(const CallEvent& call) const { return entryOf(read_.troubles, &call); }

ItemId Overview::pausedItem() const {
  const PauseEvent* pause = state_.trace() ? state_.trace()->currentPause() : nullptr;
  return pause && outline_->isSite(pause->place.site) ? outline_->shownAs(pause->place.site) : kNone;
}

QString Overview::describe(ItemId item) const {
  QStringList lines{outline_->fullName(item), outline_->kindText(item)};
  const Summary facts = summary(item);
  if (facts.dtype) lines << toQt(nameOf(*facts.dtype)) + "  " + facts.shape;
  if (facts.seconds) {
    const auto calls = outline_->isSite(item) ? static_cast<int64_t>(state_.trace()->at(item).calls.size()) : 0;
    lines << formatSeconds(*facts.seconds) + (calls > 1 ? " in " + formatCount(calls, "call") : "");
  }
  if (castsWithin(item) > 0) lines << formatCount(castsWithin(item), "cast");
  const Trouble& within = trouble(item, true);
  if (trouble(item, false)) lines << trouble(item, false).text;
  if (within && within.site != item) lines << "Inside, at " + outline_->fullName(within.site) + ": " + within.text;
  for (const HookMark& mark : hooksAt(item)) {
    lines << toQt(nameOf(mark.kind)) + " hook" + (mark.edits ? ", edits" : "") + (mark.pauses ? ", may pause" : "") +
                 (mark.enabled ? "" : ", off");
  }
  if (!hooksInside(item).empty()) lines << "Has hooks inside";
  if (pausedItem() == item) lines << "The run is paused here";
  lines.removeAll(QString());
  return lines.join('\n');
}

}  // namespace hookscope::ui
