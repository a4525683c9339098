#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "core/session/session.h"

namespace hookscope {

class ZipReader;

/// docs/bundles.md has the format.
constexpr int kBundleFormat = 1;
constexpr std::string_view kBundleExtension = ".hookscope";
constexpr const char* kBundleManifest = "bundle.json";
constexpr const char* kBundleFiles = "files/";
constexpr const char* kBundleSession = "session.hooks.toml";

/// A bundle's files in a private folder, which goes when this does.
class UnpackedBundle {
 public:
  explicit UnpackedBundle(const Path& file);
  UnpackedBundle(const UnpackedBundle&) = delete;
  UnpackedBundle& operator=(const UnpackedBundle&) = delete;
  ~UnpackedBundle();

  const Path& file() const { return file_; }
  const std::shared_ptr<const ZipReader>& archive() const { return archive_; }
  /// Where its session lies, so that the paths in it lead to the unpacked files.
  Path sessionFile() const;
  /// The path leads into the bundle, whether or not a file is there.
  bool covers(const Path& path) const;
  /// The path names a file of the bundle that was left out of it.
  bool lacks(const Path& path) const;

  /// Copies the files to `NAME.files` beside `target`, and returns the session with its paths leading there.
  Session copyOut(Session session, const Path& target) const;

 private:
  class Folder;

  Path file_;
  std::shared_ptr<const ZipReader> archive_;
  std::unique_ptr<Folder> folder_;
};

/// Refuses a bundle that would unpack to too much, or that names a file outside itself. If the model was left out,
/// and the very same one lies beside the bundle, the session gets that.
Session openBundle(const Path& file);

/// Visits each path that a session names, but not its own.
void forEachPath(Session& session, const std::function<void(Path&)>& visit);

}  // namespace hookscope
