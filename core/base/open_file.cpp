#include "core/base/open_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <vector>

#include "core/base/text.h"

namespace hookscope {
namespace {

Error missingFile(const Path& path) {
  std::error_code failure;
  if (std::filesystem::is_symlink(path, failure)) {
    return error("it is a link to {}, which does not exist", std::filesystem::read_symlink(path, failure).string());
  }
  std::vector<std::string> neighbours;
  for (std::filesystem::directory_iterator entry(path.has_parent_path() ? path.parent_path() : ".", failure);
       !failure && entry != std::filesystem::directory_iterator(); entry.increment(failure)) {
    neighbours.push_back(entry->path().filename().string());
  }
  const std::vector<std::string> near = nearestNames(path.filename().string(), neighbours);
  return error("no such file").withHint(near.empty() ? "" : suggestion(path.filename().string(), near));
}

}  // namespace

Error systemError(const Path& path, std::string_view action) {
  const std::string reason = std::generic_category().message(errno);
  return error("cannot {}: {}", action, reason).inFile(path.string());
}

OpenFile::~OpenFile() { ::close(descriptor_); }

OpenFile OpenFile::forReading(const Path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) throw error("this is a folder, not a file").inFile(path.string());
  // Opening a pipe that nobody writes to would otherwise wait for ever.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    if (errno == ENOENT) throw missingFile(path).inFile(path.string());
    throw systemError(path, "read the file");
  }
  ::fcntl(descriptor, F_SETFL, 0);
  return {descriptor, path};
}

std::string OpenFile::readToEnd() const {
  std::string contents;
  std::array<char, 1 << 16> buffer{};
  while (true) {
    const ssize_t count = ::read(descriptor_, buffer.data(), buffer.size());
    if (count == 0) return contents;
    if (count > 0) contents.append(buffer.data(), count);
    if (count < 0 && errno != EINTR) throw systemError(name_, "read the file");
  }
}

void OpenFile::readAt(uint64_t offset, char* data, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t count = ::pread(descriptor_, data + done, size - done, static_cast<off_t>(offset + done));
    if (count == 0) throw error("the file ends early").inFile(name_.string());
    if (count > 0) done += count;
    if (count < 0 && errno != EINTR) throw systemError(name_, "read the file");
  }
}

void OpenFile::writeAt(uint64_t offset, std::string_view contents) const {
  // Past `ulimit -f` the write then fails, where the signal would end the process.
  [[maybe_unused]] static const auto kEarlierHandler = std::signal(SIGXFSZ, SIG_IGN);
  for (size_t done = 0; done < contents.size();) {
    const ssize_t count =
        ::pwrite(descriptor_, contents.data() + done, contents.size() - done, static_cast<off_t>(offset + done));
    if (count > 0) done += count;
    if (count < 0 && errno != EINTR) throw systemError(name_, "write the file");
  }
}

}  // namespace hookscope
