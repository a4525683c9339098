#include "core/base/memory.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/base/arena.h"
#include "core/base/cache.h"
#include "core/base/error.h"
#include "core/base/machine_memory.h"

namespace hookscope {
namespace {

constexpr size_t kAlignment = 64;
#ifdef HOOKSCOPE_SANITIZED
/// An arena would hide overruns and late uses from AddressSanitizer, and its lock races from ThreadSanitizer.
constexpr size_t kSmallestPooled = SIZE_MAX;
#else
constexpr size_t kSmallestPooled = size_t{32} << 10;
#endif
/// Asking the system what is left takes a tenth of a millisecond, so it is done once for this much.
constexpr size_t kMostUnchecked = size_t{16} << 20;

Error outOfMemory(size_t bytes) {
  return error("out of memory: a tensor needs {:.3g} GB", static_cast<double>(bytes) / 1e9)
      .withHint("Try smaller inputs or a smaller batch, or close other programs.");
}

std::atomic<size_t> chosenBudget{0};

/// Two, so that what lasts does not cut up the room of what comes and goes.
struct Arenas {
  Arena passing;
  Arena lasting;

  size_t mappedBytes() const { return passing.mappedBytes() + lasting.mappedBytes(); }
};

Arenas& arenas() {
  static auto* const instance = new Arenas;  // Never destroyed: tensors in other statics may outlive it.
  return *instance;
}

/// The system grants more than it has, and kills the process when the pages are touched. So refusing is left to us.
void requireRoom(size_t bytes) {
  thread_local size_t unchecked = 0;
  unchecked += bytes;
  if (unchecked < kMostUnchecked) return;
  unchecked = 0;
  if (bytes <= memoryLeftBytes(arenas().mappedBytes())) return;
  Cache::shared().clear();  // All in it can be made again.
  arenas().passing.release();
  if (bytes > memoryLeftBytes(arenas().mappedBytes())) throw outOfMemory(bytes);
}

std::shared_ptr<void> allocateIn(Arena& arena, size_t bytes, size_t mostIdle) {
  if (bytes > memoryLimitBytes()) throw outOfMemory(bytes);
  if (bytes < kSmallestPooled) {
    requireRoom(bytes);
    void* start = nullptr;
    if (posix_memalign(&start, kAlignment, std::max<size_t>(bytes, 1)) != 0) throw outOfMemory(bytes);
    return {start, std::free};
  }
  char* start = arena.reuse(bytes);
  if (start == nullptr) {
    requireRoom(bytes);
    start = arena.take(bytes);
  }
  if (start == nullptr) throw outOfMemory(bytes);
  return {start, [&arena, bytes, mostIdle](char* block) { arena.give(block, bytes, mostIdle); }};
}

}  // namespace

size_t memoryBudget() { return chosenBudget > 0 ? chosenBudget.load() : memoryLimitBytes(); }

void setMemoryBudget(size_t bytes) {
  chosenBudget = bytes;
  Cache::shared().setBudget(memoryBudget() / 4);
}

std::shared_ptr<void> allocateBlock(size_t bytes) { return allocateIn(arenas().passing, bytes, memoryBudget() / 16); }

std::shared_ptr<void> allocateLasting(size_t bytes) { return allocateIn(arenas().lasting, bytes, 0); }

}  // namespace hookscope
