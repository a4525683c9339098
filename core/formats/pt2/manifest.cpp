#include "core/formats/pt2/manifest.h"

#include <nlohmann/json.hpp>

#include "core/formats/manifest.h"

namespace hookscope::pt2 {
namespace {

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

}  // namespace

Json readManifest(const Archive& archive) {
  if (!archive.contains(kManifestEntry)) return Json::object();
  Json manifest = archive.readJson(kManifestEntry);
  checkManifestFormat(manifest);
  return manifest;
}

void applyManifestToGraph(const Json& manifest, const ProgramReader& program, GraphBuilder& builder) {
  declareClasses(manifest, builder);
  const Json& variants = memberOrEmpty(manifest, "variants");
  for (const auto& [name, under] :
       {std::pair{"float16", Respelling::Under::Float16}, std::pair{"bfloat16", Respelling::Under::BFloat16},
        std::pair{"autocast", Respelling::Under::Autocast}}) {
    if (variants.contains(name)) applyVariant(variants.at(name), under, program, builder.graph());
  }
}

void applyManifestToModel(const Json& manifest, const Archive& archive, Model& model) {
  applyManifest(manifest, archive.contains(kManifestTensors) ? archive.read(kManifestTensors) : Bytes(), model);
}

}  // namespace hookscope::pt2
