#include "core/live/discovery.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "core/base/open_file.h"
#include "core/live/sources.h"

namespace hookscope::live {
namespace {

constexpr off_t kMostAnnouncementBytes = 1 << 16;

std::optional<RunningJob> announcedIn(const Path& file) {
  struct stat status{};
  if (::lstat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > kMostAnnouncementBytes) {
    return std::nullopt;
  }
  // The socket beside it, whatever path the file gives.
  const Path socket = Path(file).replace_extension(".sock");
  if (!isListening(socket)) return std::nullopt;
  try {
    return RunningJob{decodeAnnouncement(readFile(file)), socket};
  } catch (const Error&) {
    return RunningJob{{.name = file.stem().string()}, socket};  // Connecting tells what is wrong with it.
  }
}

}  // namespace

Path jobsDirectory() {
  const char* chosen = std::getenv("HOOKSCOPE_JOBS");
  return chosen != nullptr && *chosen != '\0' ? chosen : fmt::format("/tmp/hookscope-{}", ::getuid());
}

std::vector<RunningJob> findJobs(const Path& directory) {
  struct stat status{};
  if (::lstat((directory.has_filename() ? directory : directory.parent_path()).c_str(), &status) != 0) {
    if (errno == ENOENT) return {};
    throw systemError(directory, "look for jobs");
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::getuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    throw Error("the jobs' directory is not private")
        .inFile(directory.string())
        .withHint("It must be a real directory of your own with mode 0700. HOOKSCOPE_JOBS can name another.");
  }
  std::vector<RunningJob> jobs;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(directory, ignored)) {
    if (entry.path().extension() != ".json") continue;
    if (std::optional<RunningJob> job = announcedIn(entry.path())) jobs.push_back(std::move(*job));
  }
  const auto age = [](const RunningJob& job) { return job.info.started > 0 ? -job.info.started : 0; };
  std::ranges::stable_sort(jobs, {}, age);
  return jobs;
}

bool isJobPath(const Path& path) {
  std::error_code ignored;
  return extensionOf(path) == kRecordingExtension || extensionOf(path) == ".sock" || is_socket(path, ignored);
}

}  // namespace hookscope::live
