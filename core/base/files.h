#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/bytes.h"

namespace hookscope {

using Path = std::filesystem::path;

/// A file mapped read-only. If it shrinks on disk, the lost pages read as zeros instead of killing the process.
class MappedFile {
 public:
  /// The error names the file and says if it is missing, a folder, unreadable, empty or a Git LFS pointer.
  static std::shared_ptr<const MappedFile> open(const Path& path);
  virtual ~MappedFile() = default;

  virtual const Path& path() const = 0;
  virtual Bytes bytes() const = 0;
  /// True once the mapped file was written to. One that was replaced by a rename still reads as it did.
  virtual bool changedOnDisk() const = 0;
};

/// Lets go of these pages if they belong to a MappedFile. They come back from the file when they are read again.
void releaseMappedPages(const void* data, size_t bytes);
/// Says that this many bytes of mapped files are about to be read. Past their share of the memory budget, all mapped
/// pages are released first.
void willReadMapped(size_t bytes);

std::string readFile(const Path& path);
/// Replaces the file whole or not at all.
void writeFileAtomically(const Path& path, std::string_view contents);
/// With its parents, if it is missing.
void createFolder(const Path& folder);
/// A file or folder of `resources/`, where this program was installed or built. An Error if it is missing.
Path bundledFile(const Path& name);
/// With its dot, in lower case.
std::string extensionOf(const Path& path);

}  // namespace hookscope
