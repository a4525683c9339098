#include "core/graph/model.h"

namespace hookscope {
namespace {

std::map<std::string, std::vector<SiteId>> opsWhere(const Graph& graph, bool (*holds)(const Node&)) {
  std::map<std::string, std::vector<SiteId>> result;
  for (const Node& node : graph.nodes) {
    if (node.kind == Node::Kind::Plain && node.site != kNoSite && holds(node)) result[node.type].push_back(node.site);
  }
  return result;
}

}  // namespace

std::map<std::string, std::vector<SiteId>> unknownOps(const Graph& graph) {
  return opsWhere(graph, [](const Node& node) { return !node.op; });
}

std::map<std::string, std::vector<SiteId>> opsWithoutGradient(const Graph& graph) {
  return opsWhere(graph, [](const Node& node) { return node.op && !node.op->hasGradient && !node.noGradient; });
}

}  // namespace hookscope
