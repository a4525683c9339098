#include "app/commands/commands.h"
#include "app/commands/terminal.h"
#include "core/live/discovery.h"

namespace hookscope::commands {

int jobs() {
  const std::vector<live::RunningJob> running = live::findJobs();
  if (running.empty()) {
    say("No job is running. Call hookscope.attach(model) in a script to make it one.\n");
    return kDone;
  }
  constexpr std::string_view kRow = "{:<8} {:<20} {:<24} {:<9} {:<5} {}\n";
  say(kRow, "PID", "SCRIPT", "MODEL", "FRAMEWORK", "RANKS", "SOCKET");
  for (const auto& [job, socket] : running) {
    say(kRow, job.pid, oneLine(job.name), oneLine(job.model), oneLine(job.framework), job.ranks,
        oneLine(socket.string()));
  }
  return kDone;
}

}  // namespace hookscope::commands
