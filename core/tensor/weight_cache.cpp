#include "core/tensor/weight_cache.h"

#include <fmt/format.h>

#include <utility>

#include "core/base/files.h"

namespace hookscope {
namespace {

/// A loop may use a small weight thousands of times in one run.
constexpr size_t kMostBytesAlwaysKept = size_t{1} << 20;

thread_local bool areCopiesPassing = false;

}  // namespace

PassingCopies::PassingCopies(bool isOn) : wasOn_(std::exchange(areCopiesPassing, isOn)) {}

PassingCopies::~PassingCopies() { areCopiesPassing = wasOn_; }

WeightCache::WeightCache(const Tensor& source, std::string_view what, size_t bytes)
    : source_(source.storage()),
      bytes_(bytes),
      keeps_(source_->isWeight() && (!areCopiesPassing || bytes <= kMostBytesAlwaysKept)) {
  if (!source_->isWeight()) return;
  key_.owner = source_->serial();
  key_.what = fmt::format("{} {} {} {}", what, source.offset(), toString(source.shape()), toString(source.strides()));
}

void WeightCache::keep(std::shared_ptr<const void> entry) const {
  Cache::shared().put(key_, std::move(entry), bytes_);
  releaseMappedPages(source_->data(), source_->bytes());
}

}  // namespace hookscope
