#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace hookscope {

/// A number that no other storage or cache owner in this process has. Later ones are larger.
uint64_t nextSerial();

/// What can be made again: packed and rounded weights, and a run's checkpoints. It stays within one budget
/// by dropping what was used longest ago, so every caller must also work on a miss.
class Cache {
 public:
  struct Key {
    uint64_t owner = 0;  ///< The serial of what the entry was made from.
    std::string what;
    auto operator<=>(const Key&) const = default;
  };

  explicit Cache(size_t budgetBytes) : budget_(budgetBytes) {}
  static Cache& shared();

  template <class T>
  std::shared_ptr<const T> find(const Key& key) {
    return std::static_pointer_cast<const T>(findEntry(key));
  }
  void put(const Key& key, std::shared_ptr<const void> value, size_t bytes);
  void drop(const Key& key);
  void dropOwner(uint64_t owner);
  void clear();
  void setBudget(size_t bytes);
  size_t usedBytes() const;

 private:
  struct Entry {
    Key key;
    std::shared_ptr<const void> value;
    size_t bytes = 0;
  };
  using Entries = std::list<Entry>;

  std::shared_ptr<const void> findEntry(const Key& key);
  /// Entries die in `dropped`, after the lock is released: a dying tensor calls dropOwner().
  void evict(Entries::iterator entry, Entries& dropped);
  void trim(Entries& dropped);

  mutable std::mutex mutex_;
  Entries byAge_;
  std::map<Key, Entries::iterator> byKey_;
  size_t budget_;
  size_t used_ = 0;
};

}  // namespace hookscope
