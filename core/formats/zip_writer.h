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
  /// Stands in for `contents` where the bytes are at hand, as those of a mapped file are.
  Bytes held;
};

/// An uncompressed archive, in zip64 where it must be. The same entries always give the same bytes.
/// `poll` is called now and then, and may throw to give up.
void writeZip(AtomicFile& file, const std::vector<ZipEntryToWrite>& entries, const std::function<void()>& poll = {});

}  // namespace hookscope
