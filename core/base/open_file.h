#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/files.h"

namespace hookscope {

/// An open file descriptor. Its errors name the file.
class OpenFile {
 public:
  /// Takes over `descriptor`.
  OpenFile(int descriptor, Path name) : descriptor_(descriptor), name_(std::move(name)) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  /// The error says if the file is missing, a folder or unreadable.
  static OpenFile forReading(const Path& path);

  int descriptor() const { return descriptor_; }
  std::string readToEnd() const;
  void readAt(uint64_t offset, char* data, size_t size) const;
  void writeAt(uint64_t offset, std::string_view contents) const;

 private:
  int descriptor_;
  Path name_;
};

/// `PATH: cannot ACTION: REASON`, with the reason taken from errno.
Error systemError(const Path& path, std::string_view action);

}  // namespace hookscope
