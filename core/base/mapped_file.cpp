#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <mutex>

#include "core/base/files.h"
#include "core/base/memory.h"
#include "core/base/open_file.h"

namespace hookscope {
namespace {

/// Addresses in which a SIGBUS means that a file shrank. The signal handler cannot lock, so these are reused but
/// never freed, and their list only grows at its head.
struct GuardedRange {
  std::atomic<bool> taken{true};
  std::atomic<char*> begin{nullptr};
  std::atomic<size_t> size{0};
  std::atomic<bool> lostPages{false};
  GuardedRange* next = nullptr;
};

std::atomic<GuardedRange*> guardedRanges{nullptr};
struct sigaction earlierHandler;
size_t pageSize = 0;
/// Releasing pages would wipe whatever else had been given their addresses.
std::mutex unmapping;

bool replaceLostPages(const void* address) {
  for (GuardedRange* range = guardedRanges; range != nullptr; range = range->next) {
    char* const begin = range->begin;
    const size_t size = range->size;
    const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(begin);
    if (begin == nullptr || offset >= size || begin != range->begin) continue;
    range->lostPages = true;
    // All that follows is lost too, and one mapping for each page would pass the system's limit.
    const size_t start = offset - offset % pageSize;
    return ::mmap(begin + start, size - start, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
  }
  return false;
}

void onBusError(int signal, siginfo_t* info, void* /*context*/) {
  const int earlierErrno = errno;
  const bool isFault = info->si_code > 0;
  if (!isFault || !replaceLostPages(info->si_addr)) {
    ::sigaction(signal, &earlierHandler, nullptr);
    if (!isFault) ::raise(signal);  // A fault comes again by itself.
  }
  errno = earlierErrno;
}

void installHandler() {
  pageSize = ::sysconf(_SC_PAGESIZE);
  struct sigaction action{};
  action.sa_sigaction = onBusError;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &action, &earlierHandler);
}

GuardedRange& takeRange() {
  static std::once_flag installed;
  std::call_once(installed, installHandler);
  for (GuardedRange* range = guardedRanges; range != nullptr; range = range->next) {
    if (!range->taken.exchange(true)) return *range;
  }
  auto* const range = new GuardedRange;
  range->next = guardedRanges;
  while (!guardedRanges.compare_exchange_weak(range->next, range)) {
  }
  return *range;
}

class GuardedMapping final : public MappedFile, public std::enable_shared_from_this<GuardedMapping> {
 public:
  explicit GuardedMapping(const Path& path) : path_(path), file_(OpenFile::forReading(path)) {
    if (::fstat(file_.descriptor(), &opened_) != 0) throw systemError(path, "read the file");
    if (!S_ISREG(opened_.st_mode)) throw error("this is a device or pipe, not a file").inFile(path.string());
    if (opened_.st_size == 0) throw error("the file is empty").inFile(path.string());
    void* const address = ::mmap(nullptr, opened_.st_size, PROT_READ, MAP_PRIVATE, file_.descriptor(), 0);
    if (address == MAP_FAILED) throw systemError(path, "map the file into memory");
    range_ = &takeRange();
    range_->lostPages = false;
    range_->size = opened_.st_size;
    range_->begin = static_cast<char*>(address);
  }
  ~GuardedMapping() override {
    const std::lock_guard lock(unmapping);
    ::munmap(range_->begin.exchange(nullptr), range_->size);
    range_->taken = false;
  }

  const Path& path() const override { return path_; }
  Bytes bytes() const override { return {shared_from_this(), range_->begin, range_->size}; }
  bool changedOnDisk() const override {
    struct stat now{};
    return range_->lostPages || ::fstat(file_.descriptor(), &now) != 0 || now.st_size != opened_.st_size ||
           now.st_mtim.tv_sec != opened_.st_mtim.tv_sec || now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec;
  }

 private:
  Path path_;
  OpenFile file_;
  struct stat opened_{};
  GuardedRange* range_ = nullptr;
};

}  // namespace

void releaseMappedPages(const void* data, size_t bytes) {
  const auto first = reinterpret_cast<uintptr_t>(data);
  const std::lock_guard lock(unmapping);
  for (GuardedRange* range = guardedRanges; range != nullptr; range = range->next) {
    char* const begin = range->begin;
    const auto start = reinterpret_cast<uintptr_t>(begin);
    if (begin == nullptr || first + bytes <= start || first >= start + range->size) continue;
    const size_t from = (std::max(first, start) - start) / pageSize * pageSize;
    ::madvise(begin + from, std::min<size_t>(first + bytes - start, range->size) - from, MADV_DONTNEED);
  }
}

void willReadMapped(size_t bytes) {
  static std::atomic<size_t> sinceRelease{0};
  if (sinceRelease.fetch_add(bytes) + bytes <= memoryBudget() / 4) return;
  releaseMappedPages(nullptr, SIZE_MAX);
  sinceRelease = bytes;
}

std::shared_ptr<const MappedFile> MappedFile::open(const Path& path) {
  auto file = std::make_shared<GuardedMapping>(path);
  if (file->bytes().view().starts_with("version https://git-lfs.")) {
    throw error("this is a Git LFS pointer, not the file that it stands for")
        .inFile(path.string())
        .withHint("Run `git lfs pull` in its repository to fetch the real file.");
  }
  return file;
}

}  // namespace hookscope
