#pragma once

#include <QObject>
#include <QThreadPool>
#include <QTimer>
#include <memory>
#include <string>
#include <vector>

#include "core/session/session.h"
#include "ui/state/view_state.h"

namespace hookscope {
class Engine;
class RunControl;
}  // namespace hookscope

namespace hookscope::ui {

/// Runs sessions on a worker thread, and hands their events to the ViewState in batches. No call waits.
class RunController : public QObject {
  Q_OBJECT

 public:
  enum class State : uint8_t { Idle, Running, Paused };
  enum class Stop : uint8_t { AtBreakpoints, AtFirstOp, AtBackward, Never };
  enum class Step : uint8_t { Over, Into, Out };

  explicit RunController(ViewState& view);
  /// Cancels the run and waits for the op that is under way.
  ~RunController() override;

  /// Cancels the run before it, whose last events are then dropped.
  void start(Session session, Stop stop = Stop::AtBreakpoints);
  void pause();
  void resume();
  void step(Step step);
  void cancel();
  /// With `thenResume` the run goes on unless the statements fail.
  void editPausedCall(std::string statements, bool thenResume);
  /// They count from the next call.
  void setHooks(std::vector<HookSpec> hooks);

  /// A job takes the engine's place. It finds the commands in what this returns, and says where it stands with
  /// followJob(), once the trace shows that.
  std::shared_ptr<RunControl> beginJob();
  void followJob(State state);

  State state() const { return state_; }
  /// Paused, or on the way from one step to the next.
  bool isStepping() const { return state_ == State::Paused || isStepUnderWay_; }
  /// Null unless paused.
  const PauseEvent* currentPause() const;
  /// What the newest run on this model was given, or null.
  const Session* lastSession() const;

 signals:
  void stateChanged();
  /// At each stop, and again after an edit of the paused call.
  void paused();
  void finished();

 private:
  struct Run;

  void forgetModel();
  void handOver();
  void announcePause();
  void setState(State state);

  ViewState& view_;
  /// The worker's alone, which makes it for the model's first run.
  std::shared_ptr<std::unique_ptr<Engine>> engine_;
  std::shared_ptr<Run> run_;
  State state_ = State::Idle;
  bool isStepUnderWay_ = false;
  bool resumesAfterEdit_ = false;
  QTimer frame_;
  QThreadPool worker_;
};

}  // namespace hookscope::ui
