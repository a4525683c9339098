#pragma once

#include <memory>
#include <string_view>

#include "core/base/cache.h"
#include "core/tensor/tensor.h"

namespace hookscope {

/// While one lives, this thread makes a weight's large copies anew for each use, unless the Cache has them. Results
/// are the same. For a few runs that is quicker, since fresh memory costs more than the copying.
class PassingCopies {
 public:
  explicit PassingCopies(bool isOn);
  PassingCopies(const PassingCopies&) = delete;
  PassingCopies& operator=(const PassingCopies&) = delete;
  ~PassingCopies();

 private:
  bool wasOn_;
};

/// The place in the Cache of one thing that is made from one view of a weight: a rounded or packed copy, or its
/// statistics. It is there for as long as the weight lives and the Cache has room. What is no weight has no place.
class WeightCache {
 public:
  /// `bytes` is the size of what is made.
  WeightCache(const Tensor& source, std::string_view what, size_t bytes);

  /// False if what is made now will be made again for the next use.
  bool keeps() const { return keeps_; }

  template <class T>
  std::shared_ptr<const T> find() const {
    return source_->isWeight() ? Cache::shared().find<T>(key_) : nullptr;
  }

  /// Keeps it if it is worth that, and then lets go of the weight's pages in its file, which need not be read again.
  template <class T>
  std::shared_ptr<const T> offer(T made) const {
    auto entry = std::make_shared<const T>(std::move(made));
    if (keeps_) keep(entry);
    return entry;
  }

  template <class Make>
  auto findOrMake(const Make& make) const {
    const auto found = find<decltype(make())>();
    return found ? found : offer(make());
  }

 private:
  void keep(std::shared_ptr<const void> entry) const;

  std::shared_ptr<const Storage> source_;
  Cache::Key key_;
  size_t bytes_;
  bool keeps_;
};

}  // namespace hookscope
