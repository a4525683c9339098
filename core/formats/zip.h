#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/base/bytes.h"

namespace hookscope {

/// A zip archive held in memory. Several threads may read from it.
class ZipReader {
 public:
  explicit ZipReader(Bytes archive);
  ~ZipReader();

  const std::vector<std::string>& names() const;
  bool contains(const std::string& name) const;
  /// An uncompressed entry is a slice of the archive, with no copy.
  Bytes read(const std::string& name) const;
  /// A copy that was compared with the entry's checksum, which read() does only for a compressed entry.
  Bytes readChecked(const std::string& name) const;
  /// Checked likewise, once the last piece has been handed over.
  void readInPieces(const std::string& name, const std::function<void(std::string_view)>& take) const;
  /// Unpacked, as the archive declares it. No read gives more.
  uint64_t sizeOf(const std::string& name) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hookscope
