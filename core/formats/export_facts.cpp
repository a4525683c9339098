#include "core/formats/export_facts.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/formats/json_integer.h"
#include "core/formats/json_text.h"
#include "core/formats/pt2/manifest.h"

namespace hookscope {
namespace {

using Json = pt2::Json;

bool isPyTorchExport(const Model& model) { return !model.files.empty() && extensionOf(model.path) == ".pt2"; }

template <class Read>
auto fromManifest(const Model& model, const Read& read) {
  try {
    return read(pt2::readManifest(pt2::Archive(model.files.front()->bytes())));
  } catch (const Json::exception& problem) {
    throw error("its manifest is malformed: {}", jsonFault(problem)).inFile(model.path.string());
  } catch (Error& problem) {
    throw problem.inFile(model.path.string());
  }
}

size_t inputNamed(const Graph& graph, const std::string& name) {
  const std::vector<ValueId>& inputs = graph.main.inputs;
  const auto found = std::ranges::find_if(inputs, [&](ValueId id) { return graph.values[id].name == name; });
  if (found == inputs.end()) fail("its decode step feeds \"{}\", which is no input", name);
  return found - inputs.begin();
}

size_t outputAt(const Graph& graph, const Json& number) {
  const int64_t position = integerIn(number);
  const auto tensors =
      std::ranges::count_if(graph.main.outputs, [&](ValueId id) { return !graph.values[id].isNumber; });
  if (position < 0 || position >= tensors) fail("its decode step reads output {}, which it does not have", position);
  return position;
}

std::string textOf(const Json& object, const char* key) {
  return object.contains(key) && !object.at(key).is_null() ? object.at(key).get<std::string>() : "";
}

}  // namespace

std::optional<DecodeStep> decodeStepOf(const Model& model) {
  if (!isPyTorchExport(model)) return std::nullopt;
  return fromManifest(model, [&](const Json& manifest) -> std::optional<DecodeStep> {
    if (!manifest.contains("decode")) return std::nullopt;
    const Json& decode = manifest.at("decode");
    const Graph& graph = model.graph;
    DecodeStep step{.tokens = inputNamed(graph, decode.at("tokens")), .logits = outputAt(graph, decode.at("logits"))};
    for (const Json& link : decode.at("cache"))
      step.cache.push_back({inputNamed(graph, link.at("input")), outputAt(graph, link.at("output"))});
    for (const Json& token : decode.at("end_tokens")) step.endTokens.push_back(integerIn(token));
    if (const Json& positions = decode.at("positions"); !positions.is_null()) step.positions = integerIn(positions);
    return step;
  });
}

std::optional<ExportOrigin> originOf(const Model& model) {
  if (!isPyTorchExport(model)) return std::nullopt;
  return fromManifest(model, [&](const Json& manifest) {
    const Json stored = manifest.value("origin", Json::object());
    ExportOrigin origin{.source = textOf(stored, "name"),
                        .attention = textOf(stored, "attention"),
                        .hasHead = stored.value("head", true),
                        .isTraining = manifest.value("training", false),
                        .isDecodeStep = manifest.contains("decode"),
                        .settings = stored.value("set", std::vector<std::string>())};
    if (const std::string folder = textOf(stored, "folder"); !folder.empty()) {
      std::error_code ignored;
      const Path file = std::filesystem::weakly_canonical(model.path, ignored);
      origin.source = (file.parent_path() / folder).lexically_normal().string();
    }
    return origin;
  });
}

}  // namespace hookscope
