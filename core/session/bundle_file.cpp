#include "core/session/bundle_file.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "core/base/atomic_file.h"
#include "core/base/temporary_folder.h"
#include "core/base/text.h"
#include "core/formats/load_model.h"
#include "core/formats/zip.h"
#include "core/inputs/settings.h"
#include "core/session/fingerprint.h"
#include "core/session/session_file.h"
#include "core/session/session_source.h"
#include "core/session/spelling.h"

namespace hookscope {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostFiles = 10'000;
constexpr size_t kDeepest = 16;
constexpr size_t kMostSessions = 32;
constexpr uint64_t kLargestManifest = 1 << 20;
constexpr uint64_t kLargestSession = 64 << 20;
/// Hookscope does not compress a bundle, but a person may have packed it again.
constexpr uint64_t kMostGrowth = 20;
constexpr uint64_t kFreeAllowance = 64 << 20;

void checkSizes(const ZipReader& archive, uint64_t packed) {
  const uint64_t most = kFreeAllowance + kMostGrowth * packed;
  uint64_t left = most;
  for (const std::string& name : archive.names()) {
    const uint64_t size = archive.sizeOf(name);
    if (size > left) fail("its {} bytes would unpack to more than {}, which no real bundle does", packed, most);
    left -= size;
    if ((name == kBundleManifest && size > kLargestManifest) || (name.ends_with(".toml") && size > kLargestSession)) {
      fail("\"{}\" in it has {} bytes, far more than any real one", name, size);
    }
  }
}

void checkFormat(const ZipReader& archive) {
  if (!archive.contains(kBundleManifest)) fail("this is not a Hookscope bundle: it has no {}", kBundleManifest);
  const int64_t format = Settings::parse(archive.readChecked(kBundleManifest).view())["format"].integer();
  if (format < 1) fail("its {} names no format", kBundleManifest);
  if (format > kBundleFormat) {
    throw error("bundle format {} is newer than this Hookscope reads", format)
        .withHint(fmt::format("This version reads format {}. Update Hookscope to open the file.", kBundleFormat));
  }
}

/// The entries to unpack. Any name that would leave the folder is refused, though the others are never written.
std::vector<std::string> filesIn(const ZipReader& archive) {
  std::vector<std::string> files;
  for (const std::string& name : archive.names()) {
    const std::vector<std::string_view> parts = split(name, '/');
    if (name.starts_with('/') || name.find('\\') != std::string::npos || std::ranges::count(parts, "..") > 0) {
      fail("the entry \"{}\" leads out of the bundle", name);
    }
    if (parts.size() > kDeepest) fail("an entry lies more than {} folders deep", kDeepest);
    if (name.starts_with(kBundleFiles) && !name.ends_with('/')) files.push_back(name);
  }
  if (files.size() > kMostFiles) fail("it holds {} files, and the most is {}", files.size(), kMostFiles);
  return files;
}

/// Entries become plain files whatever the archive says they are, so no link leads elsewhere.
void unpack(const ZipReader& archive, const std::string& name, const TemporaryFolder& folder) {
  const OpenFile file = folder.createFile(name);
  uint64_t written = 0;
  archive.readInPieces(name, [&](std::string_view piece) {
    file.writeAt(written, piece);
    written += piece.size();
  });
}

/// The sessions that it is compared with are opened later as any other, so their paths are checked now.
void checkPaths(Session session, const UnpackedBundle& bundle) {
  for (size_t sessions = 1; sessions <= kMostSessions; ++sessions) {
    forEachPath(session, [&](const Path& path) {
      if (bundle.covers(path)) return;
      throw error("its session names {}, which lies outside the bundle", path.string())
          .withHint("A bundle reads only its own files. Make it again with `hookscope bundle`.");
    });
    if (extensionOf(session.other) == kBundleExtension) fail("its session names another bundle");
    if (extensionOf(session.other) != ".toml") return;
    session = openSession(session.other);
  }
  fail("its sessions name each other in a chain of more than {}", kMostSessions);
}

/// Whoever made the bundle had this very file, so reading it gives nothing of the user's away.
void useModelBeside(Session& session, const Path& bundle) {
  const Path beside = bundle.parent_path() / session.model.filename();
  try {
    if (fs::is_regular_file(beside) && fingerprintOf(*loadModel(beside)) == session.fingerprint) session.model = beside;
  } catch (const std::exception&) {
    return;  // It only has the same name.
  }
}

}  // namespace

class UnpackedBundle::Folder {
 public:
  TemporaryFolder whole{"hookscope-bundle"};
  /// One level down, since a model's companions are also looked for above it.
  Path files = whole.path() / "files";
  std::mutex mutex;
  std::set<Path> copies;
};

UnpackedBundle::UnpackedBundle(const Path& file) : file_(folderOf(file) / file.filename()) {
  const Bytes bytes = MappedFile::open(file)->bytes();
  archive_ = std::make_shared<const ZipReader>(bytes);
  checkSizes(*archive_, bytes.size);
  checkFormat(*archive_);
  const std::vector<std::string> names = filesIn(*archive_);
  if (!archive_->contains(kBundleFiles + std::string(kBundleSession))) fail("the bundle holds no session");
  folder_ = std::make_unique<Folder>();
  for (const std::string& name : names) unpack(*archive_, name, folder_->whole);
}

UnpackedBundle::~UnpackedBundle() = default;

Path UnpackedBundle::sessionFile() const { return folder_->files / kBundleSession; }

bool UnpackedBundle::covers(const Path& path) const {
  const Path relative = path.lexically_normal().lexically_relative(folder_->files);
  return !relative.empty() && *relative.begin() != "..";
}

bool UnpackedBundle::lacks(const Path& path) const {
  std::error_code ignored;
  return covers(path) && !fs::exists(path, ignored);
}

Session UnpackedBundle::copyOut(Session session, const Path& target) const {
  std::string name = target.stem().string();
  if (name.ends_with(".hooks")) name = target.stem().stem().string();
  const Path copy = folderOf(target) / (name + ".files");
  forEachPath(session, [&](Path& path) {
    if (covers(path)) path = copy / path.lexically_relative(folder_->files);
  });
  const std::lock_guard lock(folder_->mutex);
  if (std::error_code ignored; folder_->copies.contains(copy) && fs::exists(copy, ignored)) return session;
  for (const std::string& entry : filesIn(*archive_)) {
    const Path from = folder_->whole.path() / entry;
    if (from == sessionFile()) continue;
    const Path to = copy / from.lexically_relative(folder_->files);
    createFolder(to.parent_path());
    AtomicFile file(to);
    archive_->readInPieces(entry, [&](std::string_view piece) { file.append(piece); });
    file.commit();
  }
  folder_->copies.insert(copy);
  return session;
}

void forEachPath(Session& session, const std::function<void(Path&)>& visit) {
  std::vector<Path*> paths{&session.model, &session.checkpoint, &session.other};
  for (InputSpec& input : session.inputs) paths.push_back(&input.path);
  for (Path* path : paths) {
    if (!path->empty()) visit(*path);
  }
}

Session openBundle(const Path& file) {
  try {
    const auto bundle = std::make_shared<const UnpackedBundle>(file);
    Session session = parseSession(readFile(bundle->sessionFile()), bundle->sessionFile(), file / kBundleSession);
    checkPaths(session, *bundle);
    session.file = bundle->file();
    session.source =
        std::make_shared<const SessionSource>(SessionSource{session.source->bytes, session.source->hooks, bundle});
    if (bundle->lacks(session.model)) useModelBeside(session, bundle->file());
    return session;
  } catch (Error& problem) {
    throw problem.inFile(file.string());
  }
}

}  // namespace hookscope
