#pragma once

#include <optional>
#include <string>

#include "core/base/open_file.h"

namespace hookscope {

/// `$TMPDIR`, or else a place for large files that is not memory itself, as /tmp often is.
Path folderForLargeFiles();

/// A folder there that only this user can enter. It goes when this does; one that a killed process left behind goes
/// when the next of its kind is made.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::string& kind);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  /// Absolute, and through no link.
  const Path& path() const { return path_; }
  /// A new, empty file in it, with the folders on the way.
  OpenFile createFile(const Path& name) const;

 private:
  Path path_;
  std::optional<OpenFile> lock_;
};

}  // namespace hookscope
