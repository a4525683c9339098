#include "core/base/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <tuple>
#include <utility>

#include "core/base/cache.h"

namespace hookscope {
namespace {

/// Also follows a link whose target does not exist yet.
Path followLinks(const Path& path) {
  constexpr int kMostLinks = 40;
  Path target = path;
  std::error_code ignored;
  for (int links = 0; std::filesystem::is_symlink(target, ignored); ++links) {
    if (links == kMostLinks) throw error("cannot write the file: its links form a loop").inFile(path.string());
    target = target.parent_path() / std::filesystem::read_symlink(target, ignored);
  }
  return target;
}

Path folderOf(const Path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

Path temporaryBeside(const Path& target) {
  return folderOf(target) / fmt::format(".hookscope-{}-{}.tmp", ::getpid(), nextSerial());
}

std::string handleOf(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

}  // namespace

AtomicFile::AtomicFile(Path path) : path_(std::move(path)), target_(followLinks(path_)) {
  struct stat old{};
  const bool replaces = ::stat(target_.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) {
    throw error("cannot write the file: it is a {}", S_ISDIR(old.st_mode) ? "folder" : "device or pipe")
        .inFile(path_.string());
  }
  // A rename would get round the protection of a read-only file.
  if (replaces && ::access(target_.c_str(), W_OK) != 0) throw systemError(path_, "write the file");

  const mode_t mode = replaces ? 0600 : 0666;
  // A file without a name leaves nothing behind if the process is killed. Not every file system has them.
  int descriptor = ::open(folderOf(target_).c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
  if (descriptor >= 0 && ::access(handleOf(descriptor).c_str(), F_OK) != 0) ::close(std::exchange(descriptor, -1));
  while (descriptor < 0) {
    temporary_ = temporaryBeside(target_);
    descriptor = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor < 0 && errno == ENOENT) {
      throw error("cannot write the file: the folder {} does not exist", folderOf(target_).string())
          .inFile(path_.string());
    }
    if (descriptor < 0 && errno != EEXIST) throw systemError(path_, "write the file");
  }
  file_.emplace(descriptor, path_);
  if (replaces) {
    // Not every user or file system may set these, and the contents matter more.
    std::ignore = ::fchown(descriptor, old.st_uid, old.st_gid);
    ::fchmod(descriptor, old.st_mode & 0777);
  }
}

AtomicFile::~AtomicFile() {
  if (file_ && !temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::writeAt(uint64_t offset, std::string_view contents) {
  file_->writeAt(offset, contents);
  size_ = std::max<uint64_t>(size_, offset + contents.size());
}

void AtomicFile::commit() {
  if (::fsync(file_->descriptor()) != 0 && errno != EINVAL) throw systemError(path_, "write the file");
  while (temporary_.empty()) {
    const Path name = temporaryBeside(target_);
    if (::linkat(AT_FDCWD, handleOf(file_->descriptor()).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) {
      temporary_ = name;
    } else if (errno != EEXIST) {
      throw systemError(path_, "write the file");
    }
  }
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) throw systemError(path_, "replace the file");
  file_.reset();
  if (const int folder = ::open(folderOf(target_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); folder >= 0) {
    ::fsync(folder);
    ::close(folder);
  }
}

}  // namespace hookscope
