#include "core/formats/zip.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "core/base/memory.h"
#include "core/formats/zip_error.h"

namespace hookscope {
namespace {

/// Hands the archive to libzip, and notes where it last read: libzip has no other way to tell an entry's offset.
struct Source {
  Bytes archive;
  size_t position = 0;
  size_t lastRead = 0;
  ZipError error;

  static zip_int64_t serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    return static_cast<Source*>(self)->answer(data, length, command);
  }

  zip_int64_t answer(void* data, zip_uint64_t length, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_STAT: {
        auto* const facts = static_cast<zip_stat_t*>(data);
        facts->size = archive.size;
        facts->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      }
      case ZIP_SOURCE_READ: {
        const size_t count = std::min<size_t>(length, archive.size - position);
        std::memcpy(data, archive.data + position, count);
        lastRead = position;
        position += count;
        return static_cast<zip_int64_t>(count);
      }
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t target = zip_source_seek_compute_offset(position, archive.size, data, length, &error);
        if (target < 0) return -1;
        position = target;
        return 0;
      }
      case ZIP_SOURCE_TELL:
        return static_cast<zip_int64_t>(position);
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&error, data, length);
      default:
        return 0;
    }
  }
};

using OpenEntry = std::unique_ptr<zip_file_t, int (*)(zip_file_t*)>;

Error damaged(const std::string& name, std::string_view cause) {
  return error("cannot read \"{}\" in the archive: {}", name, cause)
      .withHint("The file may be damaged. Save or download it again.");
}

}  // namespace

struct ZipReader::State {
  Source source;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip{nullptr, zip_discard};
  std::vector<std::string> names;
  std::map<std::string, zip_uint64_t> indexByName;
  std::mutex mutex;

  zip_stat_t factsOf(const std::string& name) const {
    constexpr uint64_t kBestDeflateRatio = 1032;
    const auto found = indexByName.find(name);
    if (found == indexByName.end()) fail("the archive has no entry \"{}\"", name);
    zip_stat_t facts;
    if (zip_stat_index(zip.get(), found->second, 0, &facts) != 0) throw damaged(name, zip_strerror(zip.get()));
    if (facts.encryption_method != ZIP_EM_NONE) fail("\"{}\" in the archive is protected by a password", name);
    if (facts.comp_size > source.archive.size || (facts.comp_method == ZIP_CM_STORE && facts.size != facts.comp_size) ||
        (facts.comp_method == ZIP_CM_DEFLATE && facts.size / kBestDeflateRatio > facts.comp_size)) {
      throw damaged(name, fmt::format("it declares {} bytes, which the file cannot hold", facts.size));
    }
    return facts;
  }

  OpenEntry open(const zip_stat_t& facts) const {
    OpenEntry entry(zip_fopen_index(zip.get(), facts.index, 0), zip_fclose);
    if (!entry) throw damaged(facts.name, zip_strerror(zip.get()));
    return entry;
  }

  Bytes slice(const zip_stat_t& facts) const {
    const OpenEntry entry = open(facts);
    char first = 0;
    if (zip_fread(entry.get(), &first, 1) != 1) throw damaged(facts.name, zip_file_strerror(entry.get()));
    if (facts.size > source.archive.size - source.lastRead) throw damaged(facts.name, "the file ends inside it");
    return source.archive.slice(source.lastRead, facts.size);
  }

  Bytes copy(const zip_stat_t& facts) const {
    const OpenEntry entry = open(facts);
    const std::shared_ptr<void> block = allocateBlock(facts.size);
    const zip_int64_t count = zip_fread(entry.get(), block.get(), facts.size);
    // libzip compares the checksum only when a read meets the end.
    char beyond = 0;
    const zip_int64_t extra = count < 0 ? count : zip_fread(entry.get(), &beyond, 1);
    if (extra < 0) throw damaged(facts.name, zip_file_strerror(entry.get()));
    if (count != facts.size || extra > 0) throw damaged(facts.name, "its size is not the declared one");
    return {block, static_cast<const char*>(block.get()), facts.size};
  }
};

ZipReader::ZipReader(Bytes archive) : state_(std::make_unique<State>()) {
  const bool beginsAsZip = archive.view().starts_with("PK");
  state_->source.archive = std::move(archive);
  ZipError failure;
  zip_source_t* const source = zip_source_function_create(Source::serve, &state_->source, &failure);
  if (source != nullptr && state_->source.archive.size > 0) {
    state_->zip.reset(zip_open_from_source(source, ZIP_RDONLY, &failure));
  }
  if (!state_->zip) {
    zip_source_free(source);
    if (!beginsAsZip) fail("this is not a zip archive");
    throw error("the zip archive is cut short or damaged").withHint("Save or download it again.");
  }
  const zip_int64_t count = zip_get_num_entries(state_->zip.get(), 0);
  for (zip_int64_t index = 0; index < count; ++index) {
    const char* const name = zip_get_name(state_->zip.get(), index, 0);
    if (name == nullptr) fail("the zip archive is damaged: {}", zip_strerror(state_->zip.get()));
    // As in Python, an entry that was appended hides an earlier one of its name.
    if (state_->indexByName.insert_or_assign(name, index).second) state_->names.emplace_back(name);
  }
}

ZipReader::~ZipReader() = default;

const std::vector<std::string>& ZipReader::names() const { return state_->names; }

bool ZipReader::contains(const std::string& name) const { return state_->indexByName.contains(name); }

Bytes ZipReader::read(const std::string& name) const {
  const std::lock_guard lock(state_->mutex);
  const zip_stat_t facts = state_->factsOf(name);
  if (facts.size == 0) return state_->source.archive.slice(0, 0);
  return facts.comp_method == ZIP_CM_STORE ? state_->slice(facts) : state_->copy(facts);
}

Bytes ZipReader::readChecked(const std::string& name) const {
  const std::lock_guard lock(state_->mutex);
  return state_->copy(state_->factsOf(name));
}

void ZipReader::readInPieces(const std::string& name, const std::function<void(std::string_view)>& take) const {
  constexpr uint64_t kPiece = 1 << 20;
  const std::lock_guard lock(state_->mutex);
  const zip_stat_t facts = state_->factsOf(name);
  const OpenEntry entry = state_->open(facts);
  std::string piece(std::min(facts.size, kPiece) + 1, '\0');
  for (uint64_t left = facts.size;;) {
    const zip_int64_t count = zip_fread(entry.get(), piece.data(), piece.size());
    if (count < 0) throw damaged(name, zip_file_strerror(entry.get()));
    if (count > left || (count == 0 && left > 0)) throw damaged(name, "its size is not the declared one");
    if (count == 0) return;
    take({piece.data(), static_cast<size_t>(count)});
    left -= count;
  }
}

uint64_t ZipReader::sizeOf(const std::string& name) const {
  const std::lock_guard lock(state_->mutex);
  return state_->factsOf(name).size;
}

}  // namespace hookscope
