#include "ui/state/job_controller.h"

#include <QElapsedTimer>
#include <algorithm>
#include <utility>

#include "core/engine/control.h"
#include "core/live/job_link.h"
#include "ui/state/discard.h"
#include "ui/state/session_check.h"

namespace hookscope::ui {
namespace {

using State = RunController::State;

constexpr int kTickMilliseconds = 25;
/// Often enough to look alive, and slow enough to read.
constexpr qint64 kLeastDisplayMilliseconds = 250;
constexpr int kFirstStepMilliseconds = 5000;

/// Its thread may be in the middle of a large message, and its history may be large to free.
void retire(std::shared_ptr<live::JobLink>& link) {
  if (!link) return;
  link->disconnect();
  discard(std::move(link));
}

/// A whole step is a run that has ended. The job knows its hooks by name.
std::unique_ptr<Trace> traceOf(const live::JobSnapshot& job, const std::vector<HookSpec>& hooks) {
  auto trace = std::make_unique<Trace>(job.model->graph.sites);
  if (!job.shown) return trace;
  for (const EventPtr& event : job.shown->events) {
    const auto* ran = std::get_if<HookEvent>(event.get());
    const auto hook = ran ? std::ranges::find(hooks, ran->name, &HookSpec::name) : hooks.end();
    if (hook == hooks.end()) {
      trace->add(event);
      continue;
    }
    HookEvent known = *ran;
    known.hook = hook->id;
    trace->add(std::make_shared<const Event>(std::move(known)));
  }
  if (trace->currentPause()) return trace;
  const StepEvent& step = trace->steps().back();
  trace->add(
      std::make_shared<const Event>(ResultEvent{.loss = step.hasLoss ? std::optional(step.loss) : std::nullopt}));
  return trace;
}

/// As the framework's autocast really ran.
PrecisionSpec precisionOf(const Trace& trace, const live::JobInfo& job) {
  const auto& casts = trace.all().casts;
  const auto down = std::ranges::find_if(casts, isLowPrecision, &CastEvent::to);
  if (down == casts.end()) return {};
  return {.policy = job.framework.starts_with("paddle") ? Policy::Paddle : Policy::TorchCuda, .dtype = (*down)->to};
}

/// A rank at a breakpoint comes before those that only wait for it, and then the one on show.
std::optional<int> heldRank(const live::JobSnapshot& job, int shownRank) {
  std::optional<int> held;
  int best = 0;
  for (const auto& [number, rank] : job.ranks) {
    if (!rank.pause) continue;
    const int claim = 1 + 2 * !std::get<PauseEvent>(*rank.pause).hook.empty() + (number == shownRank);
    if (claim <= best) continue;
    best = claim;
    held = number;
  }
  return held;
}

}  // namespace

Session sessionOf(const live::JobSnapshot& job) {
  Session session;
  for (const live::HookInForce& hook : job.hooks) session.hooks.push_back(hook.spec);
  return session;
}

JobController::JobController(ViewState& view, RunController& runs) : view_(view), runs_(runs) {
  tick_.setInterval(kTickMilliseconds);
  connect(&tick_, &QTimer::timeout, this, &JobController::poll);
  connect(&view_, &ViewState::selectionChanged, this, &JobController::followSelection);
  connect(&view_, &ViewState::stepRequested, this, [this](int rank, int step) {
    // A step beside the one on show is asked for by the arrow keys, which must get past a gap.
    const bool isNeighbour = shown_ && std::abs(step - shown_->step) == 1;
    show(rank, step, isNeighbour ? step - shown_->step : 0);
  });
}

JobController::~JobController() = default;

void JobController::open(const Path& path) {
  cancelOpening();
  opening_ = std::make_shared<live::JobLink>(path);
  tick_.start();
}

void JobController::cancelOpening() { retire(opening_); }

void JobController::close() {
  retire(link_);
  shown_ = nullptr;
}

void JobController::follow(std::vector<HookSpec> hooks) {
  const Snapshot job = view_.job();
  link_ = std::move(answering_);
  commands_ = runs_.beginJob();
  sentHooks_ = std::move(hooks);
  sentWatch_ = {};
  newestPause_ = announcedPause_ = 0;
  isFirstReading_ = extensionOf(job->model->path) == live::kRecordingExtension;
  patienceForStep_.setRemainingTime(kFirstStepMilliseconds);
  query_ = {.rank = job->ranks.begin()->first, .site = view_.selection().site};
  link_->ask(query_);
  // The whole model is selected unasked, and its values can be most of what a step would send.
  detailed_ = query_.site == kRootSite ? kNoSite : query_.site;
  sendWatch();
  display(job);
  tick_.start();
}

void JobController::show(int rank, std::optional<int> step, int direction) {
  if (!link_) return;
  query_ = {rank, step, direction, query_.site};
  link_->ask(query_);
}

void JobController::showFirstFault() {
  const live::JobSnapshot& job = *view_.job();
  const std::vector<int> ranks = job.firstWrongRanks();
  if (ranks.empty()) return;
  const live::Fault fault = *job.ranks.at(ranks.front()).fault;
  show(ranks.front(), fault.step);
  if (fault.site != kNoSite) view_.select({fault.site});
}

void JobController::followSelection() {
  if (!link_) return;
  detailed_ = query_.site = view_.selection().site;
  link_->ask(query_);
  sendWatch();
}

void JobController::setWatching(const Watching& watching) {
  watching_ = watching;
  sendWatch();
}

void JobController::sendWatch() {
  const live::Watch watch{watching_.modules, watching_.every, watching_.valuesOfSelection ? detailed_ : kNoSite};
  if (std::exchange(sentWatch_, watch) != watch) send([&] { return watchCommand(watch); });
}

void JobController::setHooks(const std::vector<HookSpec>& hooks) {
  if (std::exchange(sentHooks_, hooks) != hooks) send([&] { return live::setHooksCommand(hooks); });
}

void JobController::send(const std::function<std::string()>& encode) {
  if (!link_) return;
  if (const std::optional<Error> cause = errorOf([&] { link_->send(encode()); })) {
    announcedPause_ = 0;  // If it was an edit, the pause is as it was.
    emit commandFailed(*cause);
  }
}

bool JobController::isBusy() const {
  if (!link_) return false;
  const live::JobSnapshot& job = *view_.job();
  return job.query != query_ || isFirstReading_ || (job.isLive() && !job.shown && !patienceForStep_.hasExpired());
}

void JobController::poll() {
  if (opening_) pollOpening();
  if (!link_) {
    if (!opening_) tick_.stop();
    return;
  }
  passCommands();
  const bool isAwaited = view_.job()->query != query_ || runs_.isStepping();
  if (const Snapshot job = isAwaited || nextDisplay_.hasExpired() ? link_->take() : nullptr) display(job);
}

void JobController::pollOpening() {
  const Snapshot job = opening_->take();
  if (!job) return;
  answering_ = std::move(opening_);
  if (job->model) {
    emit answered(job);
  } else {
    emit refused(job->failure.value_or(Error("no job answered")));
  }
  retire(answering_);
}

void JobController::passCommands() {
  using Kind = RunControl::Command::Kind;
  while (const std::optional<RunControl::Command> command = commands_->poll()) {
    if (command->kind == Kind::Cancel) {
      link_->disconnect();
    } else if (command->kind == Kind::Pause) {
      send(live::pauseCommand);
    } else if (command->kind == Kind::Edit) {
      send([&] { return live::editCommand(pausedRank_, command->edit); });
      if (announcedPause_ == 0) followPauses(*view_.job());
    } else {
      const live::Until until = command->kind == Kind::Resume     ? live::Until::End
                                : command->kind == Kind::StepInto ? live::Until::Call
                                                                  : live::Until::Step;
      send([&] { return resumeCommand(until); });
    }
  }
}

void JobController::display(const Snapshot& job) {
  QElapsedTimer clock;
  clock.start();
  view_.setJob(job);
  const bool isJustRead = job->fractionRead == 1 && std::exchange(isFirstReading_, false);
  if (isJustRead) emit recordingRead();
  if (std::exchange(shown_, job->shown) != job->shown || isJustRead) {
    std::unique_ptr<Trace> trace = traceOf(*job, sentHooks_);
    const PrecisionSpec precision = trace->currentPause() ? view_.precision() : precisionOf(*trace, job->info);
    view_.showTrace(std::move(trace), precision);
  }
  followPauses(*job);
  if (isJustRead && !query_.step) showFirstFault();
  // Drawing takes a small share of the time, however large the model.
  nextDisplay_.setRemainingTime(std::max(kLeastDisplayMilliseconds, 6 * clock.elapsed()));
}

void JobController::followPauses(const live::JobSnapshot& job) {
  const std::optional<int> held = heldRank(job, query_.rank);
  if (!held) {
    const State state = job.isLive() ? State::Running : State::Idle;
    if (runs_.state() != state) runs_.followJob(state);
    return;
  }
  const bool isNew = job.ranks.at(*held).pauseNumber > newestPause_;
  for (const auto& [number, rank] : job.ranks) newestPause_ = std::max(newestPause_, rank.pauseNumber);
  if (isNew && (query_.rank != *held || query_.step)) return show(*held, std::nullopt);
  const int64_t shownPause = shown_ && shown_->rank == query_.rank ? shown_->pauseNumber : 0;
  if (shownPause == 0 || std::exchange(announcedPause_, shownPause) == shownPause) return;
  pausedRank_ = shown_->rank;
  runs_.followJob(State::Paused);
}

}  // namespace hookscope::ui
