#include "core/formats/onnx/reader.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/onnx/graph_reader.h"
#include "core/formats/onnx/passes.h"

namespace hookscope::onnx {
namespace {

constexpr int64_t kNewestOpset = 26;

/// A weight whose name says nothing of its module, such as `onnx::MatMul_353`, goes to the module that reads it.
void placeUnnamedWeights(Graph& graph) {
  SiteTree sites = *graph.sites;
  std::vector<bool> isPlaced(sites.size());
  std::vector<SiteId> moved;
  for (const Node& node : graph.nodes) {
    if (node.site == kNoSite) continue;
    node.args.forEachLeaf([&](ValueId read) {
      const Value& weight = graph.values[read];
      if (weight.role == ValueRole::Computed || weight.role == ValueRole::Input || weight.site == kNoSite) return;
      const bool isOwnName = weight.role == ValueRole::Parameter && weight.name.find("::") == std::string::npos &&
                             !weight.name.starts_with("val_") && !weight.name.starts_with("p2o.") &&
                             !weight.name.starts_with(sites[moduleOf(sites, node.site)].name + "_");
      if (sites[weight.site].parent != kRootSite || isOwnName || isPlaced[weight.site]) return;
      isPlaced[weight.site] = true;
      sites[weight.site].parent = moduleOf(sites, node.site);
      if (sites[weight.site].parent != kRootSite) moved.push_back(weight.site);
    });
  }
  std::erase_if(sites[kRootSite].children, [&](SiteId child) { return sites[child].parent != kRootSite; });
  for (const SiteId site : moved) {
    std::vector<SiteId>& siblings = sites[sites[site].parent].children;
    siblings.insert(std::ranges::find(siblings, ValueRole::Computed, [&](SiteId id) { return sites[id].role; }), site);
  }
  graph.sites = std::make_shared<const SiteTree>(std::move(sites));
}

void addNotes(Model& model, int64_t opset, const std::set<std::string>& lacks) {
  model.notes.push_back(
      {"no-kwargs",
       model.graph.calls.size() > 1
           ? "ONNX keeps no kwargs. Modules are recovered from the exporter's names: a module's args are the "
             "tensors that enter it, in order of first use, and its output is what leaves it."
           : "ONNX keeps no kwargs, and this file names no modules. Hooks go on its ops and values."});
  if (opset > kNewestOpset) {
    model.notes.push_back({"newer-opset", fmt::format("The file uses opset {}. Its ops run as in opset {}, the newest "
                                                      "that Hookscope knows.",
                                                      opset, kNewestOpset)});
  }
  if (!lacks.empty()) {
    model.notes.push_back(
        {"unsupported", fmt::format("Hookscope does not support {}. A run stops at the first op that needs that.",
                                    join({lacks.begin(), lacks.end()}, ", "))});
  }
}

}  // namespace

Model read(const std::shared_ptr<const MappedFile>& file) {
  ModelProto proto = parseModel(*file);
  const int64_t opset = proto.opsets.contains("") ? proto.opsets.at("") : 0;
  Model model{.format = opset > 0 ? fmt::format("ONNX opset {}", opset) : "ONNX", .files = proto.dataFiles};
  if (!proto.producer.empty()) model.format += ", from " + proto.producer;

  GraphBuilder builder;
  normalize(proto);
  arrangeCalls(proto, builder);
  GraphReader reader(proto, builder, model);
  reader.read();
  builder.nestCalls();
  model.graph = builder.finish();
  placeUnnamedWeights(model.graph);
  addNotes(model, opset, reader.lacks());
  return model;
}

}  // namespace hookscope::onnx
