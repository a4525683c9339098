#include "core/graph/weights.h"

#include "core/base/cache.h"
#include "core/base/files.h"

namespace hookscope {

struct Weights::Entry {
  Entry(StoredTensor inFile, Tensor inMemory) : stored(std::move(inFile)), ready(std::move(inMemory)) {
    if (ready.defined()) ready.storage()->markAsWeight();
  }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry() { Cache::shared().dropOwner(serial); }

  StoredTensor stored;
  Tensor ready;
  uint64_t serial = nextSerial();
};

void Weights::set(ValueId value, StoredTensor stored) {
  stored.check();
  Tensor ready = stored.decodesInPlace() ? stored.decode() : Tensor();
  entries_[value] = std::make_shared<const Entry>(std::move(stored), std::move(ready));
  version_ = nextSerial();
}

void Weights::set(ValueId value, const Tensor& tensor) {
  entries_[value] =
      std::make_shared<const Entry>(StoredTensor{.dtype = tensor.dtype(), .shape = tensor.shape()}, tensor.detached());
  version_ = nextSerial();
}

Tensor Weights::get(ValueId value) const {
  const Entry& entry = *entries_.at(value);
  if (entry.ready.defined()) {
    willReadMapped(entry.stored.bytes.size);
    return entry.ready;
  }
  const Cache::Key key{entry.serial, "decoded"};
  if (const auto cached = Cache::shared().find<Tensor>(key)) return *cached;
  Tensor decoded = entry.stored.decode();
  decoded.storage()->markAsWeight();
  releaseMappedPages(entry.stored.bytes.data, entry.stored.bytes.size);
  Cache::shared().put(key, std::make_shared<const Tensor>(decoded), decoded.storage()->bytes());
  return decoded;
}

DType Weights::dtypeOf(ValueId value) const { return entries_.at(value)->stored.dtype; }

const Shape& Weights::shapeOf(ValueId value) const { return entries_.at(value)->stored.shape; }

}  // namespace hookscope
