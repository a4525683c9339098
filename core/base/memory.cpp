#include "core/base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdlib>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "core/base/error.h"

namespace hookscope {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kSmallestPooled = size_t{32} << 10;
constexpr size_t kMostIdle = size_t{256} << 20;
constexpr size_t kHugePage = size_t{2} << 20;

/// Eight sizes for each power of two, so at most an eighth is wasted.
size_t sizeClass(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

class Pool {
 public:
  void* take(size_t bytes) {
    {
      const std::lock_guard lock(mutex_);
      if (auto& blocks = idle_[bytes]; !blocks.empty()) {
        void* block = blocks.back();
        blocks.pop_back();
        idleBytes_ -= bytes;
        return block;
      }
    }
    void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) return nullptr;
    if (bytes >= kHugePage) madvise(block, bytes, MADV_HUGEPAGE);
    return block;
  }

  void give(void* block, size_t bytes) {
    const std::lock_guard lock(mutex_);
    // Starting afresh, rather than refusing the newcomer, lets the pool follow a change of model or batch size.
    if (idleBytes_ + bytes > kMostIdle) releaseIdle();
    if (bytes > kMostIdle) {
      munmap(block, bytes);
      return;
    }
    idle_[bytes].push_back(block);
    idleBytes_ += bytes;
  }

 private:
  void releaseIdle() {
    for (const auto& [bytes, blocks] : idle_) {
      for (void* block : blocks) munmap(block, bytes);
    }
    idle_.clear();
    idleBytes_ = 0;
  }

  std::mutex mutex_;
  std::unordered_map<size_t, std::vector<void*>> idle_;
  size_t idleBytes_ = 0;
};

Pool& pool() {
  static auto* const instance = new Pool;  // Never destroyed: tensors in other statics may outlive it.
  return *instance;
}

}  // namespace

size_t physicalMemoryBytes() {
  static const size_t bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGE_SIZE);
  return bytes;
}

std::shared_ptr<void> allocateBlock(size_t bytes) {
  if (bytes < kSmallestPooled) {
    if (void* block = std::aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment)) return {block, std::free};
  } else if (bytes <= physicalMemoryBytes()) {
    const size_t size = sizeClass(bytes);
    if (void* block = pool().take(size)) return {block, [size](void* freed) { pool().give(freed, size); }};
  }
  fail("out of memory: a tensor needs {:.3g} GB", static_cast<double>(bytes) / 1e9);
}

}  // namespace hookscope
