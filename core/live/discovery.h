#pragma once

#include <vector>

#include "core/base/files.h"
#include "core/live/messages.h"

namespace hookscope::live {

struct RunningJob {
  JobInfo info;
  Path socket;
};

/// `$HOOKSCOPE_JOBS`, or else `/tmp/hookscope-UID`.
Path jobsDirectory();
/// The newest first, without those that were killed. No job notices this.
/// Fails if the directory is a link or another user's, or if others can enter it.
std::vector<RunningJob> findJobs(const Path& directory = jobsDirectory());

/// True for a recording and for a socket.
bool isJobPath(const Path& path);

}  // namespace hookscope::live
