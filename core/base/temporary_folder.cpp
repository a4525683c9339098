#include "core/base/temporary_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

namespace hookscope {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMarker = ".in-use";

int openFolder(const Path& folder) { return ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC); }

/// Its maker locks a folder, and only then marks it. The system lifts the lock however the process ends.
void removeIfAbandoned(const Path& folder) {
  const int descriptor = openFolder(folder);
  if (descriptor < 0) return;
  const OpenFile held(descriptor, folder);
  struct stat facts{};
  std::error_code ignored;
  if (::fstat(descriptor, &facts) == 0 && facts.st_uid == ::geteuid() && fs::exists(folder / kMarker, ignored) &&
      ::flock(descriptor, LOCK_EX | LOCK_NB) == 0) {
    fs::remove_all(folder, ignored);
  }
}

}  // namespace

Path folderForLargeFiles() {
  const char* const chosen = std::getenv("TMPDIR");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  return ::access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

TemporaryFolder::TemporaryFolder(const std::string& kind) {
  const Path parent = folderForLargeFiles();
  std::error_code failure;
  for (fs::directory_iterator entry(parent, failure); !failure && entry != fs::directory_iterator();
       entry.increment(failure)) {
    if (entry->path().filename().string().starts_with(kind + "-")) removeIfAbandoned(entry->path());
  }
  std::string name = (parent / (kind + "-XXXXXX")).string();
  if (::mkdtemp(name.data()) == nullptr) {
    throw systemError(parent, "make a temporary folder").withHint("Set TMPDIR to a folder that you can write to.");
  }
  path_ = fs::canonical(name);
  lock_.emplace(openFolder(path_), path_);
  if (::flock(lock_->descriptor(), LOCK_EX) == 0) createFile(kMarker);
}

OpenFile TemporaryFolder::createFile(const Path& name) const {
  const Path file = path_ / name;
  createFolder(file.parent_path());
  const int descriptor = ::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) throw systemError(file, "write the file");
  return {descriptor, file};
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace hookscope
