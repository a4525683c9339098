#include "core/trace/kept_tensor.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <unordered_map>

#include "core/base/memory.h"
#include "core/base/temporary_folder.h"

namespace hookscope {
namespace {

/// The elements behind one or more kept tensors.
class KeptStorage {
 public:
  virtual ~KeptStorage() = default;
  virtual std::shared_ptr<const Storage> load() const = 0;
};

using ByteCount = std::atomic<size_t>;

class StorageInMemory final : public KeptStorage {
 public:
  StorageInMemory(std::shared_ptr<const Storage> storage, size_t cost, std::shared_ptr<ByteCount> total)
      : storage_(std::move(storage)), cost_(cost), total_(std::move(total)) {
    *total_ += cost_;
  }
  ~StorageInMemory() override { *total_ -= cost_; }
  std::shared_ptr<const Storage> load() const override { return storage_; }

 private:
  std::shared_ptr<const Storage> storage_;
  size_t cost_;
  std::shared_ptr<ByteCount> total_;
};

class StorageOnDisk final : public KeptStorage {
 public:
  StorageOnDisk(const Storage& storage, std::shared_ptr<const OpenFile> file, uint64_t offset)
      : file_(std::move(file)), offset_(offset), bytes_(storage.bytes()) {
    file_->writeAt(offset_, {static_cast<const char*>(storage.data()), bytes_});
  }
  ~StorageOnDisk() override {
    // Where the file system cannot give the room back now, it does when the file is closed.
    ::fallocate(file_->descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset_),
                static_cast<off_t>(bytes_));
  }
  std::shared_ptr<const Storage> load() const override {
    const std::shared_ptr<void> block = allocateBlock(bytes_);
    file_->readAt(offset_, static_cast<char*>(block.get()), bytes_);
    return std::make_shared<const Storage>(block, block.get(), bytes_);
  }

 private:
  std::shared_ptr<const OpenFile> file_;
  uint64_t offset_;
  size_t bytes_;
};

class KeptView final : public KeptTensor {
 public:
  KeptView(const Tensor& tensor, std::shared_ptr<const KeptStorage> storage)
      : storage_(std::move(storage)),
        dtype_(tensor.dtype()),
        shape_(tensor.shape()),
        strides_(tensor.strides()),
        offset_(tensor.offset()),
        isNumber_(tensor.isNumber()) {}
  Tensor load() const override {
    return Tensor(storage_->load(), dtype_, shape_, strides_, offset_).asNumber(isNumber_);
  }

 private:
  std::shared_ptr<const KeptStorage> storage_;
  DType dtype_;
  Shape shape_;
  Ints strides_;
  int64_t offset_;
  bool isNumber_;
};

/// It has no name, so it goes when the process does, however that ends.
std::shared_ptr<const OpenFile> createSpillFile() {
  const Path folder = folderForLargeFiles();
  std::string name = (folder / "hookscope-XXXXXX").string();
  const int descriptor = ::mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) throw systemError(folder, "create a temporary file");
  ::unlink(name.c_str());
  return std::make_shared<const OpenFile>(descriptor, name);
}

}  // namespace

struct TensorKeeper::State {
  size_t budget = 0;
  std::shared_ptr<ByteCount> used = std::make_shared<ByteCount>(0);

  // Kept tensors never take this lock, so dropping one on the UI thread does not wait for a spill.
  std::mutex mutex;
  std::unordered_map<uint64_t, std::weak_ptr<const KeptStorage>> bySerial;
  size_t nextSweep = 0;
  std::shared_ptr<const OpenFile> spillFile;
  uint64_t spilledBytes = 0;

  std::shared_ptr<const KeptTensor> keep(const Tensor& tensor, size_t limit, bool maySpill) {
    const std::lock_guard lock(mutex);
    forgetDeadStorages();
    const std::shared_ptr<const Storage>& storage = tensor.storage();
    std::weak_ptr<const KeptStorage>& known = bySerial[storage->serial()];
    std::shared_ptr<const KeptStorage> kept = known.lock();
    if (!kept) {
      const size_t cost = storage->isWeight() ? 0 : storage->bytes();
      const bool fits = cost == 0 || *used + cost <= limit;
      if (!fits && !maySpill) return nullptr;
      kept = fits ? std::make_shared<const StorageInMemory>(storage, cost, used) : spill(*storage);
      known = kept;
    }
    return std::make_shared<const KeptView>(tensor, std::move(kept));
  }

  std::shared_ptr<const KeptStorage> spill(const Storage& storage) {
    try {
      if (!spillFile) spillFile = createSpillFile();
      auto kept = std::make_shared<const StorageOnDisk>(storage, spillFile, spilledBytes);
      spilledBytes += storage.bytes();
      return kept;
    } catch (Error& failure) {
      failure.within("the captures do not fit in memory")
          .withHint("Capture \"stats\" instead of \"tensor\", or set TMPDIR to a folder with more room.");
      throw;
    }
  }

  void forgetDeadStorages() {
    constexpr size_t kLeastBetweenSweeps = 1024;
    if (bySerial.size() < nextSweep) return;
    std::erase_if(bySerial, [](const auto& entry) { return entry.second.expired(); });
    nextSweep = 2 * bySerial.size() + kLeastBetweenSweeps;
  }
};

TensorKeeper::TensorKeeper(size_t budgetBytes) : state_(std::make_shared<State>()) { state_->budget = budgetBytes; }

TensorKeeper::~TensorKeeper() = default;

std::shared_ptr<const KeptTensor> TensorKeeper::keep(const Tensor& tensor) {
  return state_->keep(tensor, state_->budget, /*maySpill=*/true);
}

std::shared_ptr<const KeptTensor> TensorKeeper::keepIfRoom(const Tensor& tensor) {
  return state_->keep(tensor, state_->budget / 2, /*maySpill=*/false);
}

size_t TensorKeeper::bytesInMemory() const { return *state_->used; }

}  // namespace hookscope
