#include "ui/state/run_controller.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <utility>

#include "core/base/threads.h"
#include "core/engine/engine.h"
#include "ui/state/discard.h"

namespace hookscope::ui {
namespace {

constexpr int kFrameMilliseconds = 40;
/// Training steps that end within this many frames are shown whole, since plots of half a step would flicker.
constexpr int kFramesToAwaitStep = 12;
/// A run that reuses most of a huge model sends its events all at once, and the window must breathe between them.
constexpr std::ptrdiff_t kMostEventsAtOnce = 8192;

template <class... Kinds>
bool isOneOf(const EventPtr& event) {
  return (std::holds_alternative<Kinds>(*event) || ...);
}

/// Nothing follows it, or not until the user acts.
bool isStop(const EventPtr& event) { return isOneOf<PauseEvent, ResultEvent, FailureEvent, CancelEvent>(event); }

}  // namespace

struct RunController::Run {
  // The UI thread's alone.
  Session session;
  bool canPause = true;
  bool isShown = false;
  size_t pausesSeen = 0;
  int framesToWait = 0;

  std::shared_ptr<RunControl> control = std::make_shared<RunControl>();
  std::mutex mutex;
  std::deque<EventPtr> arrived;

  void add(const EventPtr& event) {
    const std::lock_guard lock(mutex);
    arrived.push_back(event);
  }
  bool hasBacklog() {
    const std::lock_guard lock(mutex);
    return std::ssize(arrived) >= kMostEventsAtOnce || (!arrived.empty() && isStop(arrived.back()));
  }

  std::vector<EventPtr> take() {
    const std::lock_guard lock(mutex);
    auto end = arrived.begin() + std::min(std::ssize(arrived), kMostEventsAtOnce);
    if (!arrived.empty() && !isStop(*(end - 1))) {
      const auto afterStep = std::find_if(std::reverse_iterator(end), arrived.rend(), isOneOf<StepEvent>).base();
      if (afterStep != arrived.begin()) {
        framesToWait = kFramesToAwaitStep;
        end = afterStep;
      } else if (end == arrived.end() && --framesToWait > 0) {
        return {};
      }
    }
    std::vector<EventPtr> taken(std::make_move_iterator(arrived.begin()), std::make_move_iterator(end));
    arrived.erase(arrived.begin(), end);
    return taken;
  }
};

RunController::RunController(ViewState& view) : view_(view) {
  // One lasting thread, so that runs come in turn and its OpenMP team is made once.
  worker_.setMaxThreadCount(1);
  worker_.setExpiryTimeout(-1);
  connect(&frame_, &QTimer::timeout, this, &RunController::handOver);
  connect(&view_, &ViewState::modelChanged, this, &RunController::forgetModel);
}

RunController::~RunController() {
  worker_.clear();
  cancel();
  worker_.waitForDone();
}

void RunController::forgetModel() {
  worker_.clear();
  cancel();
  run_.reset();
  frame_.stop();
  isStepUnderWay_ = false;
  discard(std::exchange(engine_, std::make_shared<std::unique_ptr<Engine>>()));
  setState(State::Idle);
}

void RunController::start(Session session, Stop stop) {
  cancel();
  run_ = std::make_shared<Run>();
  run_->session = session;
  run_->canPause = stop != Stop::Never;
  if (stop == Stop::AtFirstOp) run_->control->pause();

  const RunOptions options{.watch = true,
                           .reuse = true,
                           .control = stop == Stop::Never ? nullptr : run_->control,
                           .pauseAtBackward = stop == Stop::AtBackward};
  worker_.start([this, engine = engine_, model = view_.model(), session = std::move(session), options,
                 weakRun = std::weak_ptr(run_)] {
    if (weakRun.expired()) return;
    adoptThreadCount();
    if (!*engine) *engine = std::make_unique<Engine>(model);
    (*engine)->run(session, options, [&](const EventPtr& event) {
      if (const auto run = weakRun.lock()) run->add(event);
      // The answer does not wait for the next frame.
      if (options.control && isStop(event))
        QMetaObject::invokeMethod(this, &RunController::handOver, Qt::QueuedConnection);
    });
  });
  isStepUnderWay_ = false;
  resumesAfterEdit_ = false;
  frame_.start(kFrameMilliseconds);
  setState(State::Running);
}

void RunController::pause() {
  if (state_ == State::Running) run_->control->pause();
}

void RunController::resume() {
  if (state_ != State::Paused) return;
  run_->control->resume();
  setState(State::Running);
}

void RunController::step(Step step) {
  if (state_ != State::Paused) return;
  if (step == Step::Over) run_->control->stepOver();
  if (step == Step::Into) run_->control->stepInto();
  if (step == Step::Out) run_->control->stepOut();
  isStepUnderWay_ = true;
  setState(State::Running);
}

void RunController::cancel() {
  if (run_) run_->control->cancel();
}

void RunController::editPausedCall(std::string statements, bool thenResume) {
  if (state_ != State::Paused) return;
  run_->control->editPausedCall(std::move(statements));
  resumesAfterEdit_ = thenResume;
  isStepUnderWay_ = true;
  setState(State::Running);
}

void RunController::setHooks(std::vector<HookSpec> hooks) {
  run_->session.hooks = hooks;
  run_->control->setHooks(std::move(hooks));
}

const PauseEvent* RunController::currentPause() const {
  return state_ == State::Paused ? view_.trace()->currentPause() : nullptr;
}

const Session* RunController::lastSession() const { return run_ ? &run_->session : nullptr; }

void RunController::handOver() {
  if (!frame_.isActive()) return;
  const std::shared_ptr<Run> run = run_;
  std::vector<EventPtr> events = run->take();
  frame_.start(run->hasBacklog() ? 0 : kFrameMilliseconds);
  if (events.empty()) return;
  // The old trace stays until the new one has something to show, so a quick run does not blink.
  if (!std::exchange(run->isShown, true)) view_.beginRun(run->session.precision);
  view_.addEvents(events);
  // It may hold the last of many steps that the trace has let go.
  if (!view_.trace()->steps().empty()) discard(std::move(events));
  if (run != run_) return;

  const Trace& trace = *view_.trace();
  if (trace.currentPause()) {
    if (!run->canPause) return;
    if (std::exchange(run->pausesSeen, trace.pauses().size()) == trace.pauses().size()) return;
    announcePause();
  } else if (trace.state() != Trace::State::Running) {
    frame_.stop();
    isStepUnderWay_ = false;
    setState(State::Idle);
    emit finished();
  }
}

void RunController::announcePause() {
  const PauseEvent& pause = *view_.trace()->currentPause();
  isStepUnderWay_ = false;
  if (std::exchange(resumesAfterEdit_, false) && !pause.editError) {
    run_->control->resume();
    emit stateChanged();
    return;
  }
  setState(State::Paused);
  view_.select({pause.place.site, pause.place.call});
  emit paused();
}

std::shared_ptr<RunControl> RunController::beginJob() {
  run_ = std::make_shared<Run>();
  resumesAfterEdit_ = false;
  return run_->control;
}

void RunController::followJob(State state) {
  if (state == State::Paused) return announcePause();
  if (state == State::Idle) isStepUnderWay_ = false;
  setState(state);
}

void RunController::setState(State state) {
  state_ = state;
  emit stateChanged();
}

}  // namespace hookscope::ui
