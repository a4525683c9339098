#include "core/formats/paddle/layers.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"

namespace hookscope::paddle {
namespace {

std::string parentOf(const std::string& path) {
  const size_t dot = path.rfind('.');
  return dot == std::string::npos ? std::string() : path.substr(0, dot);
}

std::string commonAncestor(std::string a, const std::string& b) {
  while (!a.empty() && a != b && !b.starts_with(a + ".")) a = parentOf(a);
  return a;
}

/// `Linear_2` is the third call of a `Linear` within its parent.
std::string classOf(std::string_view call) {
  const size_t end = call.find_last_not_of("0123456789");
  const bool isNumbered = end != std::string_view::npos && end > 0 && end + 1 < call.size() && call[end] == '_';
  return std::string(isNumbered ? call.substr(0, end) : call);
}

/// Follows a block's ops, and knows which variables are a layer's weights or made from nothing else.
class WeightFollower {
 public:
  explicit WeightFollower(const WeightNamings& namings) {
    for (const auto& [name, naming] : namings) {
      if (naming.names.empty()) continue;
      const std::string layer = layers_[name] = parentOf(naming.names[0]);
      for (std::string outer = layer; !outer.empty();) containers_.insert(outer = parentOf(outer));
    }
  }

  bool knowsLayers() const { return !containers_.empty(); }

  void follow(Block& block) {
    std::vector<FileOp*> between;
    std::optional<std::string> previous;
    std::set<std::string> readInCall;
    for (FileOp& op : block.ops) {
      for (Block& inner : op.blocks) follow(inner);
      const Names weights = op.blocks.empty() ? weightsReadBy(op) : Names();
      if (weights.empty()) {
        between.push_back(&op);
        continue;
      }
      std::string layer = layers_.at(weights[0]);
      for (const std::string& name : weights) layer = commonAncestor(layer, layers_.at(name));
      const bool repeats =
          std::ranges::any_of(weights, [&](const std::string& name) { return readInCall.contains(name); });
      if (previous != layer || repeats) {
        ++callCount_;
        readInCall.clear();
      }
      readInCall.insert(weights.begin(), weights.end());
      const std::string around = previous == layer && repeats ? parentOf(layer) : layer;
      for (FileOp* other : between) other->holder = commonAncestor(around, previous.value_or(""));
      between.clear();
      previous = op.holder = layer;
      // Where a layer with layers inside it begins and ends cannot be told, unless it is this one op.
      const bool isWhole = !containers_.contains(layer) || op.plainType == "rnn";
      if (!layer.empty() && isWhole) op.calls = {{std::to_string(callCount_), layer}};
    }
  }

 private:
  Names weightsReadBy(const FileOp& op) {
    Names weights;
    bool readsOthers = false;
    for (const Slot& slot : op.inputs) {
      for (const std::string& name : slot.variables) {
        if (layers_.contains(name)) weights.push_back(name);
        readsOthers = readsOthers || !layers_.contains(name);
      }
    }
    if (weights.empty() || readsOthers) return weights;
    // Such as a bias, reshaped to be added.
    for (const Slot& slot : op.outputs) {
      for (const std::string& name : slot.variables) layers_[name] = layers_.at(weights[0]);
    }
    return weights;
  }

  std::map<std::string, std::string> layers_;
  std::set<std::string> containers_;
  int callCount_ = 0;
};

void moveSite(SiteTree& sites, SiteId site, SiteId parent) {
  if (parent > site || parent == sites[site].parent) return;
  std::erase(sites[sites[site].parent].children, site);
  sites[site].parent = parent;
  std::vector<SiteId>& children = sites[parent].children;
  const auto order = [&](SiteId child) { return std::pair(sites[child].role == ValueRole::Computed, child); };
  children.insert(std::ranges::upper_bound(children, order(site), {}, order), site);
}

}  // namespace

bool findLayersByClass(Program& program, GraphBuilder& builder) {
  bool isFound = false;
  forEachOp(program.main, [&](FileOp& op) {
    std::string path;
    for (const std::string_view call : split(op.structName, '/')) {
      if (call.empty() || std::ssize(op.calls) == kMostNesting) continue;
      path += (path.empty() ? "" : ".") + std::string(call);
      builder.declareModule(path, classOf(call));
      op.calls.push_back({path, path});
      isFound = true;
    }
  });
  return isFound;
}

bool findLayersByWeight(Program& program, const WeightNamings& namings, GraphBuilder& builder) {
  WeightFollower follower(namings);
  follower.follow(program.main);
  for (const auto& [name, naming] : namings) {
    if (!naming.names.empty() && program.main.variables.contains(name))
      builder.declareModule(parentOf(naming.names[0]), {});
  }
  return follower.knowsLayers();
}

void moveSitesIntoLayers(Graph& graph, const std::map<NodeId, std::string>& holders) {
  SiteTree sites = *graph.sites;
  std::map<std::string, SiteId> modules;
  for (SiteId site = 0; site < std::ssize(sites); ++site) {
    if (sites[site].kind == SiteKind::Module) modules[sites[site].name] = site;
  }
  for (const auto& [node, holder] : holders) {
    const SiteId site = graph.nodes[node].site;
    if (modules.contains(holder) && sites[site].parent == kRootSite) moveSite(sites, site, modules[holder]);
  }
  std::set<ValueId> placed;
  for (const Node& node : graph.nodes) {
    if (node.site == kNoSite) continue;
    node.args.forEachLeaf([&](ValueId read) {
      const Value& weight = graph.values[graph.origin(read)];
      const bool isWeight = weight.role != ValueRole::Computed && weight.role != ValueRole::Input;
      if (isWeight && isParameterName(weight.name) && sites[weight.site].parent == kRootSite &&
          placed.insert(graph.origin(read)).second) {
        moveSite(sites, weight.site, moduleOf(sites, node.site));
      }
    });
  }
  graph.sites = std::make_shared<const SiteTree>(std::move(sites));
}

}  // namespace hookscope::paddle
