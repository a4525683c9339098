#include "core/formats/manifest.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/formats/arrays.h"
#include "core/formats/json_integer.h"

namespace hookscope {
namespace {

using Json = nlohmann::json;

constexpr int kManifestFormat = 1;

void readStoredAnswers(const Json& manifest, const Bytes& bytes, Model& model) {
  std::map<std::string, Tensor> tensors;
  for (const NamedArray& entry : readSafetensors(bytes)) tensors[entry.name] = entry.array.decode();
  const auto find = [&](const std::string& key) { return tensors.contains(key) ? tensors[key] : Tensor(); };

  Reference reference{.framework = manifest.value("framework", "PyTorch"), .isRandom = manifest.value("random", false)};
  std::map<int, std::string> outputNumbers;
  for (const auto& [key, tensor] : tensors) {
    const std::string name = key.substr(key.find('/') + 1);
    if (key.starts_with("input/")) model.exampleInputs[name] = tensor;
    if (key.starts_with("grad/")) reference.gradients.push_back({name, tensor, find("rows/" + name)});
    if (key.starts_with("output/")) outputNumbers[static_cast<int>(std::strtol(name.c_str(), nullptr, 10))] = name;
  }
  for (const auto& [position, number] : outputNumbers) {
    reference.outputs.push_back(find("output/" + number));
    reference.cotangents.push_back(find("cotangent/" + number));
  }
  if (!reference.outputs.empty()) model.reference = std::move(reference);
}

}  // namespace

void checkManifestFormat(const Json& manifest) {
  if (const int64_t format = integerIn(manifest.value("format", Json(0))); format > kManifestFormat) {
    throw error("it was exported in format {}, and this Hookscope reads up to {}", format, kManifestFormat)
        .withHint("Update Hookscope.");
  }
}

void declareClasses(const Json& manifest, GraphBuilder& builder) {
  const Json classes = manifest.value("classes", Json::object());
  for (const auto& [path, type] : classes.items()) builder.declareModule(path, type);
}

void applyManifest(const Json& manifest, const Bytes& tensors, Model& model) {
  // A model without dropout or batch norm is the same in either mode.
  model.isTraining = model.isTraining || (manifest.value("training", false) && manifest.value("random", false));
  const SiteTree& sites = model.sites();
  for (const Json& note : manifest.value("notes", Json::array())) {
    const std::string module = note.value("module", "");
    const auto site =
        std::ranges::find_if(sites, [&](const Site& s) { return s.kind == SiteKind::Module && s.name == module; });
    model.notes.push_back({note.value("kind", ""), note.value("text", ""),
                           site == sites.end() ? kNoSite : static_cast<SiteId>(site - sites.begin())});
  }
  if (tensors.size > 0) readStoredAnswers(manifest, tensors, model);
}

}  // namespace hookscope
