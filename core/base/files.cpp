#include "core/base/files.h"

#include "core/base/atomic_file.h"
#include "core/base/text.h"

namespace hookscope {

std::string readFile(const Path& path) { return OpenFile::forReading(path).readToEnd(); }

void writeFileAtomically(const Path& path, std::string_view contents) {
  AtomicFile file(path);
  file.append(contents);
  file.commit();
}

std::string extensionOf(const Path& path) { return lowerCase(path.extension().string()); }

}  // namespace hookscope
