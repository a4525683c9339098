#include "core/base/files.h"

#include "core/base/atomic_file.h"
#include "core/base/error.h"
#include "core/base/text.h"

namespace hookscope {

std::string readFile(const Path& path) { return OpenFile::forReading(path).readToEnd(); }

void writeFileAtomically(const Path& path, std::string_view contents) {
  AtomicFile file(path);
  file.append(contents);
  file.commit();
}

std::string extensionOf(const Path& path) { return lowerCase(path.extension().string()); }

void createFolder(const Path& folder) {
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (failure) throw error("cannot create the folder: {}", failure.message()).inFile(folder.string());
}

Path bundledFile(const Path& name) {
  std::error_code ignored;
  const Path program = std::filesystem::read_symlink("/proc/self/exe", ignored);
  Path installed = program.parent_path().parent_path() / "share/hookscope" / name;
  if (exists(installed, ignored)) return installed;
  for (Path folder = program.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (exists(folder / "resources" / name, ignored)) return folder / "resources" / name;
  }
  throw Error("this part of Hookscope is missing").inFile(installed.string()).withHint("Install Hookscope again.");
}

}  // namespace hookscope
