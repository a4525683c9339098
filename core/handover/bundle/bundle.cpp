#include "core/handover/bundle/bundle.h"

#include <algorithm>
#include <map>

#include "core/engine/shared_inputs.h"
#include "core/formats/model_folder.h"
#include "core/formats/paddle/weights.h"
#include "core/inputs/companions.h"
#include "core/inputs/settings.h"
#include "core/session/bundle_file.h"
#include "core/session/fingerprint.h"
#include "core/session/session_file.h"
#include "core/session/session_source.h"
#include "core/session/spelling.h"

namespace hookscope {
namespace {

namespace fs = std::filesystem;

/// Stands for the bundle's folder while the paths in its sessions are spelt. Nothing is read or written there.
const Path kRoot = "/hookscope-bundle";

/// Any project may have a config.json, with its secrets, above a model.
bool describesModel(const Path& config) {
  try {
    const Settings settings = Settings::read(config);
    return settings["model_type"] || settings["id2label"] || settings["tokenizer_class"];
  } catch (const Error&) {
    return false;
  }
}

/// What turns text, images and audio into the model's inputs, and names its classes.
std::map<std::string, Path> companionsOf(const Path& model) {
  const std::vector<std::string> vocabularies{"tokenizer.json",          "vocab.txt",       "spiece.model",
                                              "sentencepiece.bpe.model", "tokenizer.model", "vocab.json"};
  std::map<std::string, Path> found;
  for (const char* name : {"preprocessor_config.json", "config.json"}) {
    if (const std::optional<Path> file = findCompanion(model, {name})) found[name] = *file;
  }
  if (found.contains("config.json") && !describesModel(found["config.json"])) found.erase("config.json");
  if (const std::optional<Path> vocabulary = findCompanion(model, vocabularies)) {
    found[vocabulary->filename().string()] = *vocabulary;
    for (const char* name : {"merges.txt", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"}) {
      if (const Path file = fileBeside(*vocabulary, name); fs::is_regular_file(file)) found[name] = file;
    }
  }
  return found;
}

class Packer {
 public:
  explicit Packer(bool withModel) : withModel_(withModel) {}

  /// `model` is the session's, or null if it is not loaded yet.
  void addSession(Session session, const Model* model, const std::string& name) {
    const Session original = session;
    if (!session.model.empty()) session.model = addModel(original, model);
    for (InputSpec& input : session.inputs) {
      if (!input.path.empty()) input.path = addNamed(input.path, "inputs");
    }
    if (!session.checkpoint.empty()) session.checkpoint = addNamed(session.checkpoint, "weights");
    if (!session.other.empty()) session.other = addOther(session.other);
    add({name, [text = reviseSession(session, kRoot / name)] { return text; }});
  }

  std::vector<ZipEntryToWrite>& entries() { return entries_; }
  const std::vector<std::string>& names() const { return names_; }

 private:
  void add(ZipEntryToWrite entry) {
    names_.push_back(entry.name);
    entry.name.insert(0, kBundleFiles);
    entries_.push_back(std::move(entry));
  }

  void addFile(const Path& name, const Path& file) {
    if (std::ranges::count(names_, name.generic_string()) > 0) return;
    std::error_code ignored;
    // Opened now, so that a missing file is found before anything is written.
    add({.name = name.generic_string(),
         .held = fs::file_size(file, ignored) == 0 ? Bytes::from("") : MappedFile::open(file)->bytes()});
  }

  /// The place of a file that is met for the first time, with a number if its name is taken.
  std::pair<Path, bool> placeFor(const Path& file, const std::string& folder) {
    for (const auto& [known, place] : places_) {
      if (known == file || isSameFile(known, file)) return {place, false};
    }
    std::string name = file.filename().string();
    std::ranges::replace(name, '\\', '_');
    const auto isTaken = [&](const Path& place) {
      return std::ranges::any_of(places_, [&](const auto& entry) {
        return folder == "model" ? entry.second.parent_path() == place.parent_path() : entry.second == place;
      });
    };
    Path place = Path(folder) / name;
    for (int number = 2; isTaken(place); ++number) place = Path(fmt::format("{}-{}", folder, number)) / name;
    return {places_[file] = place, true};
  }

  Path addNamed(const Path& file, const std::string& folder) {
    const Path place = placeFor(file, folder).first;
    addFile(place, file);
    return kRoot / place;
  }

  Path addOther(const Path& file) {
    const auto [named, isNew] = placeFor(file, "compare");
    const Path place = extensionOf(named) == ".toml" ? named : Path(named.string() + ".hooks.toml");
    if (isNew) addSession(others_.emplace_back(openSession(file)), nullptr, place.generic_string());
    return kRoot / place;
  }

  Path addModel(const Session& session, const Model* loaded) {
    const bool isKnown =
        std::ranges::any_of(places_, [&](const auto& at) { return isSameFile(at.first, session.model); });
    const auto read = loaded == nullptr && withModel_ && !isKnown ? loadModelOf(session) : nullptr;
    const Model* model = loaded != nullptr ? loaded : read.get();
    const auto [place, isNew] = placeFor(model != nullptr ? model->path : session.model, "model");
    if (isNew && withModel_ && model != nullptr) addFilesOf(*model, place);
    return kRoot / place;
  }

  void addFilesOf(const Model& model, const Path& place) {
    const Path folder = place.parent_path();
    addFile(place, model.path);
    for (const auto& file : model.files) {
      Path relative = file->path().lexically_relative(model.path.parent_path());
      if (relative.empty() || *relative.begin() == "..")
        relative = file->path().lexically_relative(folderOf(model.path));
      addFile(folder / relative, file->path());
    }
    if (const Path names = paddle::siblingOf(model.path, ".pdiparams.info"); fs::is_regular_file(names)) {
      addFile(folder / names.filename(), fileBeside(model.path, names.filename()));
    }
    for (const auto& [name, file] : companionsOf(model.path)) addFile(folder / name, file);
  }

  bool withModel_;
  std::map<Path, Path> places_;
  /// One of them may be a bundle, whose files last as long as it does.
  std::vector<Session> others_;
  std::vector<std::string> names_;
  std::vector<ZipEntryToWrite> entries_;
};

/// The site that the window shows first, unless that is a weight.
SiteId selectedSite(const Model& model, const Session& session, const Trace& trace) {
  const SiteTree& sites = model.sites();
  auto site = static_cast<SiteId>(std::ranges::find(sites, session.view.selection, &Site::label) - sites.begin());
  if (site == std::ssize(sites)) {
    const auto isHooked = [&](const HookEvent* event) { return event->name == session.hooks.front().name; };
    const auto first = std::ranges::find_if(trace.all().hooks, isHooked);
    site = first == trace.all().hooks.end() ? kRootSite : (*first)->place.site;
  }
  return sites[site].role == ValueRole::Computed || sites[site].role == ValueRole::Input ? site : kNoSite;
}

}  // namespace

void checkBundleName(const Path& file) {
  if (extensionOf(file) == kBundleExtension) return;
  throw error("a bundle's name must end in {}", kBundleExtension).inFile(file.string());
}

std::vector<std::string> saveBundle(const Model& model, const Session& session, const Trace& trace, const Path& file,
                                    const BundleOptions& options) {
  checkBundleName(file);
  Session packed = session;
  packed.fingerprint = fingerprintOf(model);
  Packer packer(options.withModel);
  packer.addSession(packed, &model, kBundleSession);

  std::vector<ZipEntryToWrite>& entries = packer.entries();
  entries.insert(entries.begin(), {kBundleManifest, [] { return fmt::format("{{\"format\": {}}}\n", kBundleFormat); }});
  std::ranges::move(storeRun(model, trace, selectedSite(model, session, trace)), std::back_inserter(entries));
  AtomicFile target(file);
  writeZip(target, entries, options.poll);
  target.commit();
  return packer.names();
}

StoredRun storedRunOf(const Session& session) {
  const UnpackedBundle& bundle = *bundleOf(session);
  try {
    StoredRun run = readStoredRun(bundle.archive(), session.hooks);
    run.model.path = session.model;
    return run;
  } catch (Error& problem) {
    throw problem.inFile(bundle.file().string());
  }
}

}  // namespace hookscope
