#include "core/base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <map>
#include <mutex>

#include "core/base/cache.h"
#include "core/base/error.h"
#include "core/base/machine_memory.h"

namespace hookscope {
namespace {

constexpr size_t kAlignment = 64;
#ifdef HOOKSCOPE_SANITIZED
/// The pool would hide overruns and late uses from AddressSanitizer, and its lock races from ThreadSanitizer.
constexpr size_t kSmallestPooled = SIZE_MAX;
#else
constexpr size_t kSmallestPooled = size_t{32} << 10;
#endif
constexpr size_t kMostOversize = 4;
/// Asking the system what is left takes a tenth of a millisecond, so it is done once for this much.
constexpr size_t kMostUnchecked = size_t{16} << 20;
constexpr size_t kHugePage = size_t{2} << 20;

/// Eight sizes for each power of two, so at most an eighth is wasted.
size_t sizeClass(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

Error outOfMemory(size_t bytes) {
  return error("out of memory: a tensor needs {:.3g} GB", static_cast<double>(bytes) / 1e9)
      .withHint("Try smaller inputs or a smaller batch, or close other programs.");
}

struct Block {
  void* start = nullptr;
  size_t size = 0;
};

std::atomic<size_t> chosenBudget{0};

std::atomic<size_t> mappedBytes{0};

void requireRoom(size_t bytes);

void unmapBlock(Block block) {
  munmap(block.start, block.size);
  mappedBytes -= block.size;
}

Block mapBlock(size_t bytes) {
  requireRoom(bytes);
  const size_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* const mapped = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw outOfMemory(bytes);
  mappedBytes += bytes;
  if (slack == 0) return {mapped, bytes};
  // Only aligned stretches get huge pages, which are far quicker to touch for the first time.
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGE_SIZE));
  const size_t before = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  char* const start = static_cast<char*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  munmap(start + (bytes + page - 1) / page * page, slack - before);
  madvise(start, bytes, MADV_HUGEPAGE);
  return {start, bytes};
}

class Pool {
 public:
  Block take(size_t bytes) {
    {
      const std::lock_guard lock(mutex_);
      // A network's tensors shrink with depth, and its later layers can use the blocks of its first.
      const auto fit = idle_.lower_bound(bytes);
      if (fit != idle_.end() && fit->first / kMostOversize <= bytes) {
        const Block block{fit->second, fit->first};
        idleBytes_ -= block.size;
        idle_.erase(fit);
        return block;
      }
    }
    return mapBlock(sizeClass(bytes));
  }

  void give(Block block) {
    const size_t mostIdle = memoryBudget() / 16;
    const std::lock_guard lock(mutex_);
    // Starting afresh, rather than refusing the newcomer, lets the pool follow a change of model or batch size.
    if (idleBytes_ + block.size > mostIdle) releaseIdle();
    if (block.size > mostIdle) {
      unmapBlock(block);
      return;
    }
    // In front of its equals, since the last one freed is the likeliest to be in a cache still.
    idle_.emplace_hint(idle_.lower_bound(block.size), block.size, block.start);
    idleBytes_ += block.size;
  }

  void empty() {
    const std::lock_guard lock(mutex_);
    releaseIdle();
  }

 private:
  void releaseIdle() {
    for (const auto& [size, start] : idle_) unmapBlock({start, size});
    idle_.clear();
    idleBytes_ = 0;
  }

  std::mutex mutex_;
  std::multimap<size_t, void*> idle_;
  size_t idleBytes_ = 0;
};

Pool& pool() {
  static auto* const instance = new Pool;  // Never destroyed: tensors in other statics may outlive it.
  return *instance;
}

/// The system grants more than it has, and kills the process when the pages are touched. So refusing is left to us.
void requireRoom(size_t bytes) {
  thread_local size_t unchecked = 0;
  unchecked += bytes;
  if (unchecked < kMostUnchecked) return;
  unchecked = 0;
  if (bytes <= memoryLeftBytes(mappedBytes)) return;
  // All in the cache can be made again.
  Cache::shared().setBudget(0);
  Cache::shared().setBudget(memoryBudget() / 4);
  pool().empty();
  if (bytes > memoryLeftBytes(mappedBytes)) throw outOfMemory(bytes);
}

}  // namespace

size_t physicalMemoryBytes() { return memoryLimitBytes(); }

size_t memoryBudget() { return chosenBudget > 0 ? chosenBudget.load() : physicalMemoryBytes(); }

void setMemoryBudget(size_t bytes) {
  chosenBudget = bytes;
  Cache::shared().setBudget(memoryBudget() / 4);
}

std::shared_ptr<void> allocateBlock(size_t bytes) {
  if (bytes > physicalMemoryBytes()) throw outOfMemory(bytes);
  if (bytes >= kSmallestPooled) {
    const Block block = pool().take(bytes);
    return {block.start, [block](void*) { pool().give(block); }};
  }
  requireRoom(bytes);
  void* start = nullptr;
  if (posix_memalign(&start, kAlignment, std::max<size_t>(bytes, 1)) != 0) throw outOfMemory(bytes);
  return {start, std::free};
}

std::shared_ptr<void> allocateLasting(size_t bytes) {
  if (bytes < kSmallestPooled) return allocateBlock(bytes);
  return {mapBlock(bytes).start, [bytes](void* start) { unmapBlock({start, bytes}); }};
}

}  // namespace hookscope
