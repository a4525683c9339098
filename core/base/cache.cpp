#include "core/base/cache.h"

#include <atomic>

#include "core/base/memory.h"

namespace hookscope {

uint64_t nextSerial() {
  static std::atomic<uint64_t> last{0};
  return ++last;
}

Cache& Cache::shared() {
  static auto* const instance = new Cache(memoryBudget() / 4);  // Never destroyed: weights may outlive it.
  return *instance;
}

std::shared_ptr<const void> Cache::findEntry(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto found = byKey_.find(key);
  if (found == byKey_.end()) return nullptr;
  byAge_.splice(byAge_.end(), byAge_, found->second);
  return found->second->value;
}

void Cache::put(const Key& key, std::shared_ptr<const void> value, size_t bytes) {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  if (const auto found = byKey_.find(key); found != byKey_.end()) evict(found->second, dropped);
  if (bytes > budget_) return;
  byKey_[key] = byAge_.insert(byAge_.end(), {key, std::move(value), bytes});
  used_ += bytes;
  trim(dropped);
}

void Cache::drop(const Key& key) {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  if (const auto found = byKey_.find(key); found != byKey_.end()) evict(found->second, dropped);
}

void Cache::dropOwner(uint64_t owner) {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  for (auto it = byKey_.lower_bound({owner, {}}); it != byKey_.end() && it->first.owner == owner;) {
    evict((it++)->second, dropped);
  }
}

void Cache::clear() {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  while (!byAge_.empty()) evict(byAge_.begin(), dropped);
}

void Cache::setBudget(size_t bytes) {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  budget_ = bytes;
  trim(dropped);
}

size_t Cache::usedBytes() const {
  const std::lock_guard lock(mutex_);
  return used_;
}

void Cache::evict(Entries::iterator entry, Entries& dropped) {
  used_ -= entry->bytes;
  byKey_.erase(entry->key);
  dropped.splice(dropped.end(), byAge_, entry);
}

void Cache::trim(Entries& dropped) {
  while (used_ > budget_) evict(byAge_.begin(), dropped);
}

}  // namespace hookscope
