#include "core/live/job_history.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace hookscope::live {
namespace {

using Worth = KeptSteps::Worth;

constexpr size_t kMostRanks = 1024;
constexpr size_t kMostNotes = 100;
constexpr size_t kLongestNote = 2000;

template <class Kind>
std::vector<const Kind*> allOf(const std::vector<EventPtr>& events) {
  std::vector<const Kind*> found;
  for (const EventPtr& event : events) {
    if (const auto* item = std::get_if<Kind>(event.get())) found.push_back(item);
  }
  return found;
}

bool givesNan(const CallEvent* call) {
  bool hasNan = false;
  call->output.forEachLeaf([&](const TensorRecord& output) { hasNan |= output.statistics.nan > 0; });
  return hasNan;
}

/// The probe reports a loss or a gradient itself, but not an answer that is NaN.
std::optional<Fault> faultIn(const StepEvent& step, const std::vector<const CallEvent*>& calls) {
  std::vector<const CallEvent*> bad;
  std::ranges::copy_if(calls, std::back_inserter(bad), givesNan);
  if (bad.empty() || bad.back()->place.site != kRootSite || step.skipped) return std::nullopt;
  return Fault{step.step, Fault::What::Output, true, bad.front()->place.site, "the model's output holds NaN"};
}

/// Also moves `usual` towards the value.
bool standsOut(double value, double& usual) {
  constexpr double kFactor = 2;
  constexpr double kPull = 0.05;
  if (!std::isfinite(value)) return std::isfinite(std::exchange(usual, value));
  const bool isSpike = std::abs(value) > kFactor * usual;
  usual = std::isfinite(usual) && usual > 0 ? usual + kPull * (std::abs(value) - usual) : std::abs(value);
  return isSpike;
}

/// What they destroyed is known only of the step in which they were seen.
std::shared_ptr<const std::vector<EventPtr>> castsToCarry(const std::vector<const CastEvent*>& casts, int step) {
  auto carried = std::make_shared<std::vector<EventPtr>>();
  for (const CastEvent* seen : casts) {
    CastEvent cast = *seen;
    cast.loss = {};
    cast.reason += fmt::format(" (seen in step {})", step);
    carried->push_back(std::make_shared<const Event>(std::move(cast)));
  }
  return carried;
}

bool haveSameNames(const SiteTree& a, const SiteTree& b) {
  return std::ranges::equal(a, b, {}, &Site::name, &Site::name);
}

}  // namespace

JobHistory::JobHistory(Path source, HistoryBudget budget) : source_(std::move(source)), budget_(budget) {}

void JobHistory::add(const Frame& frame, KeptFrame kept) {
  static const SiteTree none;
  Message message = decode(frame, model_ ? model_->sites() : none);
  if (const auto* hello = std::get_if<Hello>(&message.body)) return greet(message.rank, *hello);
  if (const auto* refusal = std::get_if<Refusal>(&message.body))
    fail("the job refused a command: {}", refusal->message);
  if (message.body.index() == 0 || strangers_.contains(message.rank)) return;
  if (!ranks_.contains(message.rank)) fail("rank {} sent a message before its hello", message.rank);

  Rank& rank = ranks_.at(message.rank);
  RankStatus& status = rank.status;
  if (const auto* report = std::get_if<StepReport>(&message.body)) {
    addStep(rank, *report, std::move(kept));
  } else if (auto* hooks = std::get_if<HooksInForce>(&message.body)) {
    for (HookInForce& hook : hooks->hooks) {
      // The failure itself said more: the key at fault.
      const auto old = std::ranges::find(rank.hooks, hook.spec.name, [](const auto& one) { return one.spec.name; });
      if (hook.error && old != rank.hooks.end() && old->error) hook.error->inField(old->error->field());
    }
    rank.hooks = std::move(hooks->hooks);
    hasHooks_ = true;
  } else if (const auto* failure = std::get_if<HookFailure>(&message.body)) {
    for (HookInForce& hook : rank.hooks) {
      if (hook.spec.name == failure->name) hook.error = failure->error;
    }
  } else if (const auto* note = std::get_if<Note>(&message.body)) {
    addNote(note->text);
  } else if (auto* pause = std::get_if<PauseReport>(&message.body)) {
    rank.pause = std::move(*pause);
    status.pause = rank.pause.events.back();
    status.pauseNumber = ++pauses_;
  } else if (const auto* fault = std::get_if<Fault>(&message.body)) {
    setFault(rank, *fault);
  } else if (const auto* saved = std::get_if<SavedFault>(&message.body)) {
    status.saved = *saved;
  } else {
    const auto* bye = std::get_if<Bye>(&message.body);
    rank.pause = {};
    status.pause = nullptr;
    status.hasEnded = bye != nullptr;
    status.isLost = std::holds_alternative<Lost>(message.body);
    status.dropped += bye != nullptr ? bye->dropped : 0;
  }
}

void JobHistory::greet(int number, const Hello& hello) {
  if (ranks_.size() + strangers_.size() == kMostRanks) fail("more than {} ranks cannot be shown", kMostRanks);
  if (!model_) {
    info_ = hello.job;
    model_ = std::make_shared<const Model>(Model{.path = source_, .format = info_.framework, .graph = hello.graph});
  } else if (number >= info_.ranks || !haveSameNames(*hello.graph.sites, model_->sites())) {
    // Such as the file that an earlier, larger job left beside a recording.
    strangers_.insert(number);
    return addNote(fmt::format("Rank {} is left out: it is of another job, or has other modules.", number));
  }
  RankStatus& status = ranks_[number].status;
  status.device = hello.device;
  status.hasEnded = status.isLost = false;

  constexpr size_t kCurvesOfSite = 4;
  constexpr size_t kOtherCurves = 4 + 2 * StepCurves::kMostHooks;
  const size_t curves = ranks_.size() * (kCurvesOfSite * model_->sites().size() + kOtherCurves);
  const size_t room = std::bit_floor(budget_.curveBytes / (curves * sizeof(Curve::Stretch)));
  for (auto& [other, rank] : ranks_) rank.status.curves.room = std::min(room, StepCurves::kMostStretches);
}

void JobHistory::addStep(Rank& rank, const StepReport& report, KeptFrame kept) {
  const StepEvent& step = report.step;
  RankStatus& status = rank.status;
  status.dropped += step.dropped;
  status.curves.addStep(step, report.isSupplement);
  status.curves.addHooks(step.step, allOf<HookEvent>(report.events));
  status.curves.addSites(step.step, report.events);

  const std::vector<const CallEvent*> calls = allOf<CallEvent>(report.events);
  if (!calls.empty() && calls.back()->place.site == kRootSite) {
    rank.watchedGap = status.curves.steps > 1 ? step.step - rank.watchedStep : 0;
    rank.watchedStep = step.step;
  }
  if (const auto casts = allOf<CastEvent>(report.events); !casts.empty()) {
    rank.casts = castsToCarry(casts, step.step);
    kept.bytes += casts.size() * sizeof(Event);
  }
  rank.steps.add(step.step, std::move(kept)).casts = rank.casts;

  bool isNotable = step.hasLoss && standsOut(step.loss, rank.usualLoss);
  isNotable |= step.hasGradientNorm && standsOut(step.gradientNorm, rank.usualGradientNorm);
  for (const PauseEvent* passed : allOf<PauseEvent>(report.events)) {
    isNotable = true;
    addNote(fmt::format("The pause_if of hook \"{}\" held at {} in step {}, with no window to stop for.", passed->hook,
                        model_->sites()[passed->place.site].label(), step.step));
  }
  if (isNotable) rank.steps.raise(step.step, Worth::Notable);
  if (const std::optional<Fault> fault = status.fault ? std::nullopt : faultIn(step, calls)) setFault(rank, *fault);
  // Every rank keeps the step in which any first went wrong, and the one before, to hold against each other.
  for (const auto& [number, other] : ranks_) {
    if (!other.status.fault) continue;
    for (const int back : {0, 1}) rank.steps.raise(other.status.fault->step - back, Worth::FirstFault);
  }
  rank.steps.thin(budget_.stepBytes / ranks_.size(), spared_);
}

void JobHistory::setFault(Rank& rank, const Fault& fault) {
  std::optional<Fault>& first = rank.status.fault;
  if (first && first->step < fault.step) return;
  const SiteId known = first && first->step == fault.step ? first->site : kNoSite;
  first = fault;
  if (first->site == kNoSite) first->site = known;
}

void JobHistory::addNote(const std::string& text) {
  const std::string note = text.substr(0, kLongestNote);
  if (notes_.size() < kMostNotes && std::ranges::find(notes_, note) == notes_.end()) notes_.push_back(note);
}

void JobHistory::forgetPauses() {
  for (auto& [number, rank] : ranks_) rank.status.pause = nullptr;
}

std::vector<HookInForce> JobHistory::hooksOfAllRanks() const {
  std::vector<HookInForce> hooks;
  for (const auto& [number, rank] : ranks_) {
    if (number == ranks_.begin()->first) {
      hooks = rank.hooks;
      continue;
    }
    for (size_t i = 0; i < std::min(hooks.size(), rank.hooks.size()); ++i) {
      if (hooks[i].error || !rank.hooks[i].error || hooks[i].spec.name != rank.hooks[i].spec.name) continue;
      hooks[i].error = Error(*rank.hooks[i].error).within(fmt::format("on rank {}", number));
    }
  }
  return hooks;
}

std::vector<EventPtr> JobHistory::eventsOf(int number, const KeptSteps::Step& step) const {
  std::vector<EventPtr> events;
  std::optional<StepEvent> end;
  for (const KeptFrame& frame : step.frames) {
    const Message message = decode(frame.load(), model_->sites());
    const auto* report = std::get_if<StepReport>(&message.body);
    if (report == nullptr || report->step.step != number) fail("the recording was overwritten");
    events.insert(events.end(), report->events.begin(), report->events.end());
    if (!end || (report->step.hasLoss && !end->hasLoss)) end = report->step;
  }
  if (step.casts && allOf<CastEvent>(events).empty()) {
    for (const EventPtr& carried : *step.casts) {
      CastEvent cast = std::get<CastEvent>(*carried);
      cast.place.step = number;
      events.push_back(std::make_shared<const Event>(std::move(cast)));
    }
  }
  events.push_back(std::make_shared<const Event>(*end));
  return events;
}

std::shared_ptr<const ShownStep> JobHistory::show(const Query& query) {
  if (ranks_.empty()) return nullptr;
  const auto& [number, rank] = ranks_.contains(query.rank) ? *ranks_.find(query.rank) : *ranks_.begin();
  if (const RankStatus& status = rank.status; status.pause && !query.step) {
    if (shown_ && shown_->pauseNumber == status.pauseNumber) return shown_;
    const int step = std::get<PauseEvent>(*status.pause).place.step;
    return std::make_shared<const ShownStep>(ShownStep{number, step, status.pauseNumber, rank.pause.events});
  }
  // While one step in several is watched, the panels do not go blank for those between.
  const bool isBetween = rank.status.curves.last.step - rank.watchedStep < rank.watchedGap;
  const int newest = isBetween ? rank.watchedStep : INT32_MAX;
  const std::optional<int> step = rank.steps.nearest(query.step.value_or(newest), query.direction);
  if (!step) return nullptr;
  spared_ = query.step ? step : std::nullopt;
  const KeptSteps::Step& kept = rank.steps.all().at(*step);
  const bool isShown = shown_ && shown_->rank == number && shown_->step == *step && shown_->pauseNumber == 0;
  if (std::exchange(shownFrames_, kept.frames.size()) == kept.frames.size() && isShown) return shown_;
  return std::make_shared<const ShownStep>(ShownStep{number, *step, 0, eventsOf(*step, kept)});
}

JobSnapshot JobHistory::snapshot(const Query& query) {
  JobSnapshot all{.model = model_, .info = info_, .hooks = hooksOfAllRanks(), .notes = notes_, .query = query};
  try {
    shown_ = show(query);
  } catch (const Error& problem) {
    all.failure = problem;
  }
  all.shown = shown_;
  for (const auto& [number, rank] : ranks_) {
    const RankStatus& own = rank.status;
    all.ranks[number] = {own.device,  own.hasEnded,    own.isLost,
                         own.dropped, own.fault,       own.saved,
                         own.pause,   own.pauseNumber, own.curves.narrowedTo(query.site)};
    all.historyBytes += own.curves.bytes() + rank.steps.bytes();
  }
  return all;
}

}  // namespace hookscope::live
