#include "core/formats/pt2/manifest.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/formats/arrays.h"

namespace hookscope::pt2 {
namespace {

constexpr int kManifestFormat = 1;
constexpr const char* kManifest = "hookscope/manifest.json";
constexpr const char* kTensors = "hookscope/tensors.safetensors";

void applyVariant(const Json& variant, Respelling::Under under, const ProgramReader& program, Graph& graph) {
  graph.knownPrecisions.push_back(under);
  std::unordered_map<ValueId, double> constants;
  for (const auto& [name, value] : memberOrEmpty(variant, "constants").items()) {
    const Constant number = operandOf(Json{{"as_float", value}}, nullptr).constant;
    constants[program.valueNamed(name)] = std::get<double>(number);
  }
  const auto namesIn = [&](const char* key) { return variant.value(key, std::unordered_set<std::string>()); };
  const std::unordered_set<std::string> float32 = namesIn("float32");
  const std::unordered_set<std::string> autocastOff = namesIn("autocast_off");
  const Json& arguments = memberOrEmpty(variant, "arguments");

  for (Node& node : graph.nodes) {
    if (float32.contains(node.name)) node.staysFloat32.push_back(under);
    if (autocastOff.contains(node.name)) node.autocast = DType::Float32;
    for (const auto& [name, argument] : memberOrEmpty(arguments, node.name.c_str()).items()) {
      const Operand value = program.operand(argument);
      if (value.isConstant()) node.respellings.push_back({under, name, value.constant});
    }
    for (size_t i = 0; i < node.args.keys.size(); ++i) {
      const Operand& operand = node.args.items[i];
      if (operand.isLeaf() && constants.contains(operand.leaf)) {
        node.respellings.push_back({under, node.args.keys[i], constants[operand.leaf]});
      }
    }
  }
}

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
    if (key.starts_with("output/")) outputNumbers[std::atoi(name.c_str())] = name;
  }
  for (const auto& [position, number] : outputNumbers) {
    reference.outputs.push_back(find("output/" + number));
    reference.cotangents.push_back(find("cotangent/" + number));
  }
  if (!reference.outputs.empty()) model.reference = std::move(reference);
}

}  // namespace

Json readManifest(const Archive& archive) {
  if (!archive.contains(kManifest)) return Json::object();
  Json manifest = archive.readJson(kManifest);
  if (const int format = manifest.value("format", 0); format > kManifestFormat) {
    throw error("it was exported in format {}, and this Hookscope reads up to {}", format, kManifestFormat)
        .withHint("Update Hookscope.");
  }
  return manifest;
}

void applyManifestToGraph(const Json& manifest, const ProgramReader& program, GraphBuilder& builder) {
  for (const auto& [path, type] : memberOrEmpty(manifest, "classes").items()) builder.declareModule(path, type);
  const Json& variants = memberOrEmpty(manifest, "variants");
  for (const auto& [name, under] :
       {std::pair{"float16", Respelling::Under::Float16}, std::pair{"bfloat16", Respelling::Under::BFloat16},
        std::pair{"autocast", Respelling::Under::Autocast}}) {
    if (variants.contains(name)) applyVariant(variants.at(name), under, program, builder.graph());
  }
}

void applyManifestToModel(const Json& manifest, const Archive& archive, Model& model) {
  model.isTraining = model.isTraining || manifest.value("training", false);
  const SiteTree& sites = model.sites();
  for (const Json& note : memberOrEmpty(manifest, "notes")) {
    const std::string module = note.value("module", "");
    const auto site =
        std::ranges::find_if(sites, [&](const Site& s) { return s.kind == SiteKind::Module && s.name == module; });
    model.notes.push_back({note.value("kind", ""), note.value("text", ""),
                           site == sites.end() ? kNoSite : static_cast<SiteId>(site - sites.begin())});
  }
  if (archive.contains(kTensors)) readStoredAnswers(manifest, archive.read(kTensors), model);
}

}  // namespace hookscope::pt2
