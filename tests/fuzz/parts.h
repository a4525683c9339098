#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/files.h"
#include "tests/support/scratch_folder.h"

/// One input can stand for several files, each after a line `--8<-- NAME`. So a fuzzer changes what lies in an
/// archive, and not only its checksums.
namespace hookscope::fuzz {

struct Part {
  std::string name;  ///< Empty for what comes before the first such line.
  std::string contents;
};
using Parts = std::vector<Part>;

/// The first part has no name. A line whose name could lead out of a folder is taken for contents.
Parts splitParts(std::string_view input);
std::string joinParts(const Parts& parts);

Parts partsOfZip(const Bytes& archive);

/// A folder for one input's files.
class InputFolder : public ScratchFolder {
 public:
  /// The part without a name gets `mainName`, and its path is the result.
  Path writeParts(const Parts& parts, const std::string& mainName) const;
  /// Of the parts that have names.
  Path writeArchive(const std::string& name, const Parts& parts) const;
};

}  // namespace hookscope::fuzz
