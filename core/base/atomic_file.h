#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/base/open_file.h"

namespace hookscope {

/// A file written piece by piece beside its target, which it replaces on commit(). Without that, the target stays
/// as it was. The target keeps its permissions, and a symbolic link keeps pointing at the new contents.
class AtomicFile {
 public:
  explicit AtomicFile(Path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void append(std::string_view contents) { writeAt(size_, contents); }
  void writeAt(uint64_t offset, std::string_view contents);
  uint64_t size() const { return size_; }
  /// The contents are on the disk when it returns.
  void commit();

 private:
  Path path_;
  Path target_;  ///< `path_` after following links.
  Path temporary_;
  std::optional<OpenFile> file_;
  uint64_t size_ = 0;
};

}  // namespace hookscope
