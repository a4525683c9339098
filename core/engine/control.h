#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/hooks/hook.h"

namespace hookscope {

/// Steers one run from another thread. No call waits: the run takes its commands between any two ops.
class RunControl {
 public:
  struct Command {
    enum class Kind : uint8_t { Pause, Resume, StepInto, StepOver, StepOut, Cancel, Edit, SetHooks };
    Kind kind = Kind::Pause;
    std::string edit;
    std::vector<HookSpec> hooks;
  };

  /// Sent before the run starts, it stops before the model's first op.
  void pause() { send({Command::Kind::Pause}); }
  void resume() { send({Command::Kind::Resume}); }
  /// To the next module or op; to the next one that is not inside this one; to the next outside this one's caller.
  void stepInto() { send({Command::Kind::StepInto}); }
  void stepOver() { send({Command::Kind::StepOver}); }
  void stepOut() { send({Command::Kind::StepOut}); }
  void cancel() { send({Command::Kind::Cancel}); }
  /// Runs statements once on the paused call, as a hook's edit would: on `args` and `kwargs` before the call,
  /// on `output` after it, on `grad` in the backward pass. The run stays paused.
  void editPausedCall(std::string statements) { send({Command::Kind::Edit, std::move(statements)}); }
  /// A call that has begun keeps the hooks that it began with.
  void setHooks(std::vector<HookSpec> hooks) { send({Command::Kind::SetHooks, {}, std::move(hooks)}); }

  /// The run's side.
  std::optional<Command> poll();
  Command wait();

 private:
  void send(Command command);

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Command> queue_;
  std::atomic<bool> hasCommands_{false};
};

}  // namespace hookscope
