#include "core/formats/zip_writer.h"

#include <ctime>
#include <deque>
#include <exception>
#include <optional>

#include "core/formats/zip_error.h"

namespace hookscope {
namespace {

/// A libzip source written in C++. An exception cannot pass through libzip, so it waits in `thrown`.
class Callback {
 public:
  explicit Callback(std::exception_ptr& thrown) : thrown_(thrown) {}
  virtual ~Callback() = default;

  static zip_int64_t serve(void* state, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& self = *static_cast<Callback*>(state);
    if (command == ZIP_SOURCE_ERROR) return zip_error_to_data(&self.error, data, length);
    try {
      return self.answer(data, length, command);
    } catch (...) {
      self.thrown_ = std::current_exception();
      zip_error_set(&self.error, ZIP_ER_WRITE, 0);
      return -1;
    }
  }

 protected:
  virtual zip_int64_t answer(void* data, zip_uint64_t length, zip_source_cmd_t command) = 0;
  ZipError error;

 private:
  std::exception_ptr& thrown_;
};

class ArchiveSink final : public Callback {
 public:
  ArchiveSink(AtomicFile& file, const std::function<void()>& poll, std::exception_ptr& thrown)
      : Callback(thrown), file_(file), poll_(poll) {}

 private:
  zip_int64_t answer(void* data, zip_uint64_t length, zip_source_cmd_t command) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = 0;
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_WRITE:
        if (poll_) poll_();
        file_.writeAt(position_, {static_cast<const char*>(data), length});
        position_ += static_cast<zip_int64_t>(length);
        return static_cast<zip_int64_t>(length);
      case ZIP_SOURCE_SEEK_WRITE:
        position_ = zip_source_seek_compute_offset(position_, file_.size(), data, length, &error);
        return position_ < 0 ? -1 : 0;
      case ZIP_SOURCE_TELL_WRITE:
        return position_;
      default:
        return 0;
    }
  }

  AtomicFile& file_;
  const std::function<void()>& poll_;
  zip_int64_t position_ = 0;
};

/// The first day that a zip archive can name, in local time as it is stored.
time_t fixedDate() {
  std::tm date{};
  date.tm_year = 80;
  date.tm_mday = 1;
  date.tm_isdst = -1;
  return std::mktime(&date);
}

class EntrySource final : public Callback {
 public:
  EntrySource(const ZipEntryToWrite& entry, std::exception_ptr& thrown) : Callback(thrown), entry_(entry) {}

 private:
  zip_int64_t answer(void* data, zip_uint64_t length, zip_source_cmd_t command) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT: {
        static const time_t kDate = fixedDate();
        auto* const facts = static_cast<zip_stat_t*>(data);
        facts->size = fetch();
        facts->mtime = kDate;
        facts->valid |= ZIP_STAT_SIZE | ZIP_STAT_MTIME;
        return sizeof(zip_stat_t);
      }
      case ZIP_SOURCE_READ: {
        fetch();
        const size_t count = contents_.view().copy(static_cast<char*>(data), length, position_);
        position_ += count;
        return static_cast<zip_int64_t>(count);
      }
      case ZIP_SOURCE_CLOSE:
        contents_ = {};
        return 0;
      default:
        return 0;
    }
  }

  size_t fetch() {
    if (!size_) {
      contents_ = entry_.contents ? Bytes::from(entry_.contents()) : entry_.held;
      size_ = contents_.size;
    }
    return *size_;
  }

  const ZipEntryToWrite& entry_;
  Bytes contents_;
  std::optional<size_t> size_;
  size_t position_ = 0;
};

}  // namespace

void writeZip(AtomicFile& file, const std::vector<ZipEntryToWrite>& entries, const std::function<void()>& poll) {
  if (entries.empty()) {  // libzip writes no archive without entries.
    file.append("PK\5\6");
    file.append(std::string(18, '\0'));
    return;
  }
  std::exception_ptr thrown;
  ArchiveSink sink(file, poll, thrown);
  std::deque<EntrySource> sources;
  ZipError failure;
  zip_source_t* const target = zip_source_function_create(Callback::serve, static_cast<Callback*>(&sink), &failure);
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip(
      target != nullptr ? zip_open_from_source(target, ZIP_CREATE | ZIP_TRUNCATE, &failure) : nullptr, zip_discard);
  if (!zip) {
    zip_source_free(target);
    fail("cannot begin the archive: {}", zip_error_strerror(&failure));
  }
  for (const ZipEntryToWrite& entry : entries) {
    Callback* const callback = &sources.emplace_back(entry, thrown);
    zip_source_t* const source = zip_source_function(zip.get(), Callback::serve, callback);
    const zip_int64_t index = zip_file_add(zip.get(), entry.name.c_str(), source, ZIP_FL_ENC_GUESS);
    if (index < 0) zip_source_free(source);
    if (index < 0 || zip_set_file_compression(zip.get(), index, ZIP_CM_STORE, 0) != 0) {
      fail("cannot add \"{}\" to the archive: {}", entry.name, zip_strerror(zip.get()));
    }
  }
  zip_t* const closing = zip.release();
  if (zip_close(closing) != 0) zip.reset(closing);  // Only success frees it.
  if (thrown) std::rethrow_exception(thrown);
  if (zip) fail("cannot write the archive: {}", zip_strerror(zip.get()));
}

}  // namespace hookscope
