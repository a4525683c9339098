#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <utility>

namespace hookscope {

/// Pages for large blocks. Freed blocks are joined with their neighbours and split for later ones, and the arena grows
/// at its end only when none fits. So it holds little more than is in use at once, and the same requests a second
/// time touch no fresh page. Any thread may call it.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  /// All blocks must have been given back.
  ~Arena() { release(); }

  /// From the idle pages, or null.
  char* reuse(size_t bytes);
  /// Grows if it must. Null if the system refuses.
  char* take(size_t bytes);
  /// With more than `mostIdle` bytes idle, all of them go back to the system. Starting afresh, rather than refusing
  /// the newcomer, lets the arena follow a change of model or batch size.
  void give(char* start, size_t bytes, size_t mostIdle);
  void release();

  /// In use or idle.
  size_t mappedBytes() const;

 private:
  using Stretches = std::map<char*, size_t>;

  char* cut(size_t size);
  bool grow(size_t size);
  bool extend(size_t size);
  void addIdle(char* start, size_t size);
  void removeIdle(Stretches::iterator stretch);
  void unmapIdle();

  mutable std::mutex mutex_;
  Stretches idle_;
  std::set<std::pair<size_t, char*>> idleBySize_;
  size_t idleBytes_ = 0;
  size_t mappedBytes_ = 0;
  char* end_ = nullptr;
};

}  // namespace hookscope
