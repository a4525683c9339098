#include <algorithm>

#include "core/base/error.h"
#include "core/graph/builder.h"

namespace hookscope {
namespace {

std::string parentPath(const std::string& path) {
  // Each level repeats the path above it, and the tree is walked by recursion.
  constexpr std::ptrdiff_t kDeepestModule = 128;
  if (std::ranges::count(path, '.') > kDeepestModule)
    fail("\"{:.40}…\" is nested more than {} deep", path, kDeepestModule);
  const size_t dot = path.rfind('.');
  return dot == std::string::npos ? std::string() : path.substr(0, dot);
}

class SiteMaker {
 public:
  explicit SiteMaker(const std::unordered_map<std::string, std::string>& classes) : classes_(classes) { module({}); }

  SiteId add(Site site, SiteId parent) {
    const auto id = static_cast<SiteId>(sites_.size());
    site.parent = parent;
    sites_.push_back(std::move(site));
    if (parent != kNoSite) sites_[parent].children.push_back(id);
    return id;
  }

  SiteId module(const std::string& path) {
    if (const auto found = modules_.find(path); found != modules_.end()) return found->second;
    const SiteId parent = path.empty() ? kNoSite : module(parentPath(path));
    const auto type = classes_.find(path);
    return modules_[path] = add({.name = path.empty() ? "." : path,
                                 .type = type == classes_.end() ? "" : type->second,
                                 .isCalled = false},
                                parent);
  }

  /// The deepest module that this dotted name lies under.
  SiteId owner(std::string name) const {
    do name = parentPath(name);
    while (!modules_.contains(name));
    return modules_.at(name);
  }

  Site& operator[](SiteId site) { return sites_[site]; }

  SiteTree take() {
    for (Site& site : sites_) {
      std::ranges::stable_partition(site.children,
                                    [&](SiteId child) { return sites_[child].role != ValueRole::Computed; });
    }
    return std::move(sites_);
  }

 private:
  const std::unordered_map<std::string, std::string>& classes_;
  std::unordered_map<std::string, SiteId> modules_;
  SiteTree sites_;
};

}  // namespace

SiteTree GraphBuilder::makeSites() {
  SiteMaker sites(classes_);
  const auto addValueSite = [&](ValueId id, SiteId parent) {
    Value& value = graph_.values[id];
    if (value.name.empty() || value.site != kNoSite) return;
    value.site = sites.add({.kind = SiteKind::Value, .name = value.name, .role = value.role}, parent);
    if (const auto names = aliases_.find(id); names != aliases_.end()) sites[value.site].aliases = names->second;
  };
  for (const ValueId input : graph_.main.inputs) addValueSite(input, kRootSite);

  std::unordered_map<NodeId, SiteId> composites;
  std::vector<SiteId> open;
  forEachStep(graph_, graph_.main, [&](const Step& step) {
    if (step.kind == Step::Kind::Enter) {
      open.push_back(graph_.calls[step.index].site = sites.module(callPaths_[step.index]));
      sites[open.back()].isCalled = true;
    } else if (step.kind == Step::Kind::Leave) {
      open.pop_back();
    } else if (const NodeOrigin& origin = origins_[step.index]; !origin.isHidden) {
      Node& node = graph_.nodes[step.index];
      const auto composite = composites.find(step.index);
      const bool isInner = composite != composites.end();
      const SiteId module = origin.calls.empty() ? open.back() : sites.module(origin.calls.back().path);
      node.site = sites.add({.kind = SiteKind::Op,
                             .name = node.name,
                             .type = node.type,
                             .plainType = isInner ? "" : origin.plainType,
                             .source = isInner ? sites[composite->second].source : origin.source},
                            isInner ? composite->second : module);
      for (const ValueId output : node.outputs) {
        if (output != kNone && !graph_.values[output].isNumber) addValueSite(output, node.site);
      }
      if (node.kind != Node::Kind::Composite) return;
      forEachStep(graph_, node.regions[0], [&](const Step& inner) {
        if (inner.kind == Step::Kind::Run) composites[inner.index] = node.site;
      });
    }
  });

  for (const std::string& path : modulePaths_) sites.module(path);
  for (ValueId id = 0; id < graph_.values.size(); ++id) {
    if (graph_.values[id].role != ValueRole::Computed) addValueSite(id, sites.owner(graph_.values[id].name));
  }
  return sites.take();
}

}  // namespace hookscope
