#include "core/engine/control.h"

namespace hookscope {

void RunControl::send(Command command) {
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(command));
  hasCommands_ = true;
  arrived_.notify_one();
}

std::optional<RunControl::Command> RunControl::poll() {
  if (!hasCommands_) return std::nullopt;
  return wait();
}

RunControl::Command RunControl::wait() {
  std::unique_lock lock(mutex_);
  arrived_.wait(lock, [&] { return !queue_.empty(); });
  Command command = std::move(queue_.front());
  queue_.pop_front();
  hasCommands_ = !queue_.empty();
  return command;
}

}  // namespace hookscope
