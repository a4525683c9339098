#pragma once

#include <functional>
#include <limits>

#include "core/engine/control.h"
#include "core/engine/frame.h"
#include "core/engine/recorder.h"

namespace hookscope::engine {

/// Thrown through a run to end it.
struct Cancelled {};

/// Decides where a run stops, and serves the user while it stands still.
class Stepper {
 public:
  /// `control` may be null. `onNewHooks` may fail, which leaves the old hooks in place.
  Stepper(RunControl* control, Recorder& recorder, const Scope& globals,
          std::function<void(const std::vector<HookSpec>&)> onNewHooks)
      : control_(control), recorder_(recorder), globals_(globals), onNewHooks_(std::move(onNewHooks)) {}

  /// Takes the commands that have arrived, and tells if a step or the pause button asks to stop at this depth.
  bool isDueAt(int depth);
  void stopAtNextCall() { stopAtDepth_ = kAnyDepth; }
  /// Stands at this call until told to go on. Meanwhile the user may edit `frame`.
  void pause(Frame& frame, Moment moment, const std::string& hook = {});

  bool canBeSteered() const { return control_ != nullptr; }
  int pauseCount() const { return pauseCount_; }
  double pausedSeconds() const { return pausedSeconds_; }
  /// True once the user has changed this run in a way that its session does not show.
  bool wasSteered() const { return wasSteered_; }

 private:
  static constexpr int kAnyDepth = std::numeric_limits<int>::max();
  static constexpr int kNever = -1;

  /// True if the run goes on.
  bool obey(const RunControl::Command& command, int depth);
  std::optional<Error> tryEdit(const std::string& statements, Frame& frame, Moment moment);

  RunControl* control_;
  Recorder& recorder_;
  const Scope& globals_;
  std::function<void(const std::vector<HookSpec>&)> onNewHooks_;
  int stopAtDepth_ = kNever;
  bool wasSteered_ = false;
  int pauseCount_ = 0;
  double pausedSeconds_ = 0;
};

}  // namespace hookscope::engine
