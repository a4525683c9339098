#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <vector>

#include "core/base/open_file.h"
#include "core/live/sources.h"

namespace hookscope::live {
namespace {

constexpr uint64_t kChunkBytes = uint64_t{1} << 18;
/// What remembering a frame's place takes.
constexpr size_t kKeepingBytes = 192;

/// `run` for `run.hookrec` and for `run.rank3.hookrec`.
Path runOf(const Path& file) {
  constexpr std::string_view kRank = ".rank";
  const std::string last = file.stem().extension().string();
  const bool isOfRank = last.starts_with(kRank) && last.size() > kRank.size() &&
                        last.find_first_not_of("0123456789", kRank.size()) == std::string::npos;
  return isOfRank ? file.stem().stem() : file.stem();
}

/// One rank's file.
class Tail : public std::enable_shared_from_this<Tail> {
 public:
  explicit Tail(const Path& path) : path_(path), file_(OpenFile::forReading(path)) {}

  uint64_t size() const { return size_; }
  uint64_t offset() const { return offset_; }

  /// False at the end of the file.
  bool read(const Source::Receiver& receive) {
    try {
      if (offset_ == size_) measure();
      std::string chunk(std::min(size_ - offset_, kChunkBytes), '\0');
      file_.readAt(offset_, chunk.data(), chunk.size());
      offset_ += chunk.size();
      frames_.feed(chunk);
      while (const std::optional<Frame> frame = frames_.next()) receive(*frame, keep(*frame));
      return !chunk.empty();
    } catch (Error& problem) {
      throw problem.inFile(path_.string());
    }
  }

 private:
  void measure() {
    struct stat status{};
    if (::fstat(file_.descriptor(), &status) != 0) throw systemError(path_, "read");
    if (static_cast<uint64_t>(status.st_size) < offset_) {
      throw Error("the recording was overwritten").withHint("Open it again to see the new one.");
    }
    size_ = status.st_size;
  }

  KeptFrame keep(const Frame& frame) {
    const auto load = [self = shared_from_this(), offset = frame.offset, json = frame.json.size, size = frame.size()] {
      std::string body(size, '\0');
      self->file_.readAt(offset, body.data(), size);
      return Frame::of(std::move(body), json, offset);
    };
    return {load, kKeepingBytes};
  }

  Path path_;
  OpenFile file_;
  FrameReader frames_;
  uint64_t offset_ = 0;
  uint64_t size_ = 0;
};

class Recording : public Source {
 public:
  explicit Recording(const Path& file) : file_(absolute(file)) { add(file_); }

  Reading read(const Receiver& receive) override {
    bool hasMore = false;
    for (const std::shared_ptr<Tail>& tail : tails_) hasMore |= tail->read(receive);
    if (!hasMore || !hasLookedForRanks_) hasMore |= findRanks();
    return hasMore ? Reading::More : Reading::CaughtUp;
  }

  double fractionRead() const override {
    double read = 0;
    double all = 1;
    for (const std::shared_ptr<Tail>& tail : tails_) {
      read += static_cast<double>(tail->offset());
      all += static_cast<double>(tail->size());
    }
    return read / all;
  }

 private:
  bool add(const Path& file) {
    if (!known_.insert(file).second) return false;
    tails_.push_back(std::make_shared<Tail>(file));
    return true;
  }

  bool findRanks() {
    hasLookedForRanks_ = true;
    bool hasNew = false;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(file_.parent_path(), ignored)) {
      const Path& other = entry.path();
      if (other.extension() == file_.extension() && runOf(other) == runOf(file_) && entry.is_regular_file(ignored)) {
        hasNew |= add(other);
      }
    }
    return hasNew;
  }

  Path file_;
  std::set<Path> known_;
  std::vector<std::shared_ptr<Tail>> tails_;
  bool hasLookedForRanks_ = false;
};

}  // namespace

std::unique_ptr<Source> openRecording(const Path& file) { return std::make_unique<Recording>(file); }

}  // namespace hookscope::live
