#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/base/atomic_file.h"

namespace hookscope {

struct ZipEntryToWrite {
  std::string name;
  /// Called once, when the entry's turn comes, so that only one is in memory at a time.
  std::function<std::string()> contents;
};

/// An uncompressed archive, in zip64 where it must be. The same entries always give the same bytes.
void writeZip(AtomicFile& file, const std::vector<ZipEntryToWrite>& entries);

}  // namespace hookscope
