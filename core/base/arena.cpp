#include "core/base/arena.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdint>

namespace hookscope {
namespace {

constexpr size_t kPage = 4096;
/// The arena grows by aligned huge pages, which are far quicker to touch for the first time.
constexpr size_t kHugePage = size_t{2} << 20;
/// The system hands out addresses from the top down, so this far below the next one there is room to grow. Reserving
/// that room would count against `ulimit -v`.
constexpr size_t kRoomToGrow = size_t{1} << 38;

size_t roundedUp(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

/// At `wanted` if that is free, and otherwise anywhere. Null if the system refuses.
char* mapPages(char* wanted, size_t size) {
  void* const start = mmap(wanted, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  madvise(start, size, MADV_HUGEPAGE);
  return static_cast<char*>(start);
}

char* openGround() {
  char* const next = mapPages(nullptr, kPage);
  if (next == nullptr) return nullptr;
  munmap(next, kPage);
  const auto address = reinterpret_cast<uintptr_t>(next);
  // Each time somewhere else, so that two arenas do not stand in each other's way.
  static std::atomic<size_t> turn{0};
  const size_t distance = kRoomToGrow * (1 + turn++ % 16) + address % kHugePage;
  return address > distance ? next - distance : nullptr;
}

}  // namespace

char* Arena::reuse(size_t bytes) {
  const std::lock_guard lock(mutex_);
  return cut(roundedUp(bytes, kPage));
}

char* Arena::take(size_t bytes) {
  const size_t size = roundedUp(bytes, kPage);
  const std::lock_guard lock(mutex_);
  if (char* const start = cut(size)) return start;
  return grow(size) ? cut(size) : nullptr;
}

void Arena::give(char* start, size_t bytes, size_t mostIdle) {
  const std::lock_guard lock(mutex_);
  addIdle(start, roundedUp(bytes, kPage));
  if (idleBytes_ > mostIdle) unmapIdle();
}

void Arena::release() {
  const std::lock_guard lock(mutex_);
  unmapIdle();
}

size_t Arena::mappedBytes() const {
  const std::lock_guard lock(mutex_);
  return mappedBytes_;
}

char* Arena::cut(size_t size) {
  auto fit = idleBySize_.lower_bound({size, nullptr});
  if (fit == idleBySize_.end()) return nullptr;
  // The stretch at the end comes last. Then no choice depends on how far the arena has grown, and a run repeats them.
  if (fit->second + fit->first == end_ && std::next(fit) != idleBySize_.end()) ++fit;
  const auto [length, start] = *fit;
  removeIdle(idle_.find(start));
  if (length > size) addIdle(start + size, length - size);
  return start;
}

bool Arena::grow(size_t size) {
  if (end_ != nullptr && extend(size)) return true;
  const size_t whole = roundedUp(size, kHugePage);
  char* const start = mapPages(openGround(), whole);
  if (start == nullptr) return false;
  mappedBytes_ += whole;
  addIdle(start, whole);
  end_ = start + whole;
  return true;
}

/// Makes the idle stretch at the end this long, unless something else lies there.
bool Arena::extend(size_t size) {
  const auto after = idle_.lower_bound(end_);
  const bool endsIdle = after != idle_.begin() && std::prev(after)->first + std::prev(after)->second == end_;
  const size_t more = roundedUp(size - (endsIdle ? std::prev(after)->second : 0), kHugePage);
  char* const start = mapPages(end_, more);
  if (start != end_) {
    if (start != nullptr) munmap(start, more);
    return false;
  }
  mappedBytes_ += more;
  addIdle(start, more);
  end_ += more;
  return true;
}

void Arena::addIdle(char* start, size_t size) {
  if (const auto after = idle_.find(start + size); after != idle_.end()) {
    size += after->second;
    removeIdle(after);
  }
  if (auto before = idle_.lower_bound(start); before != idle_.begin()) {
    --before;
    if (before->first + before->second == start) {
      start = before->first;
      size += before->second;
      removeIdle(before);
    }
  }
  idle_.emplace(start, size);
  idleBySize_.emplace(size, start);
  idleBytes_ += size;
}

void Arena::removeIdle(Stretches::iterator stretch) {
  idleBytes_ -= stretch->second;
  idleBySize_.erase({stretch->second, stretch->first});
  idle_.erase(stretch);
}

void Arena::unmapIdle() {
  for (const auto& [start, size] : idle_) munmap(start, size);
  mappedBytes_ -= std::exchange(idleBytes_, 0);
  idle_.clear();
  idleBySize_.clear();
}

}  // namespace hookscope
