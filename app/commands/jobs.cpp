#include <fmt/core.h>

#include <algorithm>

#include "app/commands/commands.h"
#include "core/live/discovery.h"

namespace hookscope::commands {
namespace {

/// A job names itself, and must not steer the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return text;
}

}  // namespace

int jobs() {
  const std::vector<live::RunningJob> running = live::findJobs();
  if (running.empty()) {
    fmt::print("No job is running. Call hookscope.attach(model) in a script to make it one.\n");
    return kDone;
  }
  constexpr std::string_view kRow = "{:<8} {:<20} {:<24} {:<9} {:<5} {}\n";
  fmt::print(kRow, "PID", "SCRIPT", "MODEL", "FRAMEWORK", "RANKS", "SOCKET");
  for (const auto& [job, socket] : running) {
    fmt::print(kRow, job.pid, printable(job.name), printable(job.model), printable(job.framework), job.ranks,
               printable(socket.string()));
  }
  return kDone;
}

}  // namespace hookscope::commands
