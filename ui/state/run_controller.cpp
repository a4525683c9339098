#include "ui/state/run_controller.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/base/threads.h"
#include "core/engine/engine.h"

namespace hookscope::ui {
namespace {

constexpr int kFrameMilliseconds = 40;
/// Training steps that end within this many frames are shown whole, since plots of half a step would flicker.
constexpr int kFramesToAwaitStep = 12;

template <class... Kinds>
bool isOneOf(const EventPtr& event) {
  return (std::holds_alternative<Kinds>(*event) || ...);
}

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
  std::vector<EventPtr> arrived;

  void add(const EventPtr& event) {
    const std::lock_guard lock(mutex);
    arrived.push_back(event);
  }
  std::vector<EventPtr> take() {
    const std::lock_guard lock(mutex);
    if (arrived.empty() || isOneOf<PauseEvent, ResultEvent, FailureEvent, CancelEvent>(arrived.back())) {
      return std::exchange(arrived, {});
    }
    const auto afterStep = std::find_if(arrived.rbegin(), arrived.rend(), isOneOf<StepEvent>).base();
    if (afterStep == arrived.begin()) return --framesToWait > 0 ? std::vector<EventPtr>() : std::exchange(arrived, {});
    framesToWait = kFramesToAwaitStep;
    std::vector<EventPtr> wholeSteps(arrived.begin(), afterStep);
    arrived.erase(arrived.begin(), afterStep);
    return wholeSteps;
  }
};

RunController::RunController(ViewState& view) : view_(view) {
  // One lasting thread, so that runs come in turn and its OpenMP team is made once.
  worker_.setMaxThreadCount(1);
  worker_.setExpiryTimeout(-1);
  frame_.setInterval(kFrameMilliseconds);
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
  // The old engine's cache can be gigabytes, so the worker frees it.
  worker_.start([old = std::exchange(engine_, std::make_shared<Engine>(view_.model()))] {});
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
  worker_.start([engine = engine_, session = std::move(session), options, weakRun = std::weak_ptr(run_)] {
    if (weakRun.expired()) return;
    adoptThreadCount();
    engine->run(session, options, [&](const EventPtr& event) {
      if (const auto run = weakRun.lock()) run->add(event);
    });
  });
  isStepUnderWay_ = false;
  resumesAfterEdit_ = false;
  frame_.start();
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
  const std::shared_ptr<Run> run = run_;
  const std::vector<EventPtr> events = run->take();
  if (events.empty()) return;
  // The old trace stays until the new one has something to show, so a quick run does not blink.
  if (!std::exchange(run->isShown, true)) view_.beginRun(run->session.precision);
  view_.addEvents(events);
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
