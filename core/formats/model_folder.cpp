#include "core/formats/model_folder.h"

#include "core/base/error.h"

namespace hookscope {
namespace {

namespace fs = std::filesystem;

bool liesIn(const Path& file, const Path& folder) {
  const Path relative = file.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

/// The files under `REPO/snapshots/REVISION` are links into `REPO/blobs`.
bool isBlobOfSnapshot(const Path& file, Path folder) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    const Path above = folder.parent_path();
    if (above.filename() == "snapshots" && file.parent_path() == above.parent_path() / "blobs") return true;
  }
  return false;
}

Error outside(const Path& name) {
  return error("\"{}\" lies outside the model's folder, and is not read", name.string());
}

}  // namespace

Path fileBeside(const Path& anchor, const Path& name) {
  const Path plain = name.lexically_normal();
  if (plain.is_absolute() || (!plain.empty() && *plain.begin() == "..")) {
    throw outside(name).withHint("Save the model again with its files beside it.");
  }
  Path file = anchor.parent_path() / plain;
  std::error_code failure;
  if (!fs::exists(file, failure)) return file;  // Whoever opens it says so.
  const Path target = fs::canonical(file, failure);
  if (failure) fail("cannot tell where \"{}\" leads: {}", name.string(), failure.message());
  const Path folder = fs::canonical(fs::absolute(anchor).parent_path(), failure);
  const bool isStoredWithAnchor = target.parent_path() == fs::canonical(anchor, failure).parent_path();
  if (liesIn(target, folder) || isStoredWithAnchor || isBlobOfSnapshot(target, folder)) return file;
  throw outside(name).withHint(
      fmt::format("A link leads to {}. If that is the right file, copy it in place of the link.", target.string()));
}

}  // namespace hookscope
