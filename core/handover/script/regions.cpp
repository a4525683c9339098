#include "core/handover/script/regions.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/text.h"
#include "core/hooks/site_pattern.h"

namespace hookscope::script {
namespace {

std::vector<std::pair<SiteId, SiteId>> callsIn(const Graph& graph) {
  std::vector<std::pair<SiteId, SiteId>> calls;
  std::vector<SiteId> open;
  forEachStep(graph, graph.main, [&](const Step& step) {
    if (step.kind == Step::Kind::Leave) open.pop_back();
    if (step.kind != Step::Kind::Enter) return;
    if (!open.empty()) calls.emplace_back(open.back(), graph.calls[step.index].site);
    open.push_back(graph.calls[step.index].site);
  });
  return calls;
}

std::vector<std::pair<SiteId, SiteId>> borrowingsIn(const Graph& graph) {
  const SiteTree& sites = *graph.sites;
  std::map<std::string, SiteId> modules;
  for (SiteId id = 0; id < sites.size(); ++id) {
    if (sites[id].kind == SiteKind::Module) modules[sites[id].name] = id;
  }
  std::set<std::pair<SiteId, SiteId>> pairs;
  for (const Node& node : graph.nodes) {
    if (node.site == kNoSite) continue;
    node.args.forEachLeaf([&](ValueId read) {
      const Value& weight = graph.values[graph.origin(read)];
      const bool isStored = weight.role == ValueRole::Parameter || weight.role == ValueRole::Buffer;
      if (!isStored || weight.site == kNoSite || !isFloat(weight.dtype.value_or(DType::Float32))) return;
      pairs.emplace(moduleOf(sites, node.site), moduleOf(sites, weight.site));
      for (const std::string& alias : sites[weight.site].aliases) {
        const auto holder =
            modules.find(alias.find('.') == std::string::npos ? "." : alias.substr(0, alias.rfind('.')));
        if (holder != modules.end()) pairs.emplace(moduleOf(sites, node.site), holder->second);
      }
    });
  }
  return {pairs.begin(), pairs.end()};
}

}  // namespace

Regions::Regions(const Model& model, const PrecisionSpec& spec)
    : sites_(model.sites()),
      halvesWeights_(spec.policy == Policy::CastAll ||
                     (spec.policy == Policy::Paddle && spec.level == PrecisionSpec::Level::O2) ||
                     std::ranges::any_of(spec.overrides, isLowPrecision, &PrecisionOverride::dtype)),
      dtypes_(sites_.size()),
      opsUnder_(sites_.size()),
      calls_(callsIn(model.graph)),
      borrowings_(borrowingsIn(model.graph)) {
  for (auto id = static_cast<SiteId>(sites_.size()) - 1; id > kRootSite; --id)
    opsUnder_[sites_[id].parent] += isOuterOp(id) ? 1 : isModule(id) ? opsUnder_[id] : 0;
  Widenings widenings;
  for (const PrecisionOverride& wanted : spec.overrides) follow(wanted, widenings);
  for (const auto& [covered, patterns] : widenings)
    notes_.push_back(fmt::format("The override at {} is widened to {}.", join(patterns, ", "), covered));
  settle();
}

void Regions::follow(const PrecisionOverride& wanted, Widenings& widenings) {
  std::set<std::string> widened;
  for (const SiteMatch& match : matchSites(sites_, wanted.at, true)) {
    const SiteId module = moduleOf(sites_, match.site);
    const bool isWhole = module == match.site;
    if (!isWhole && isLowPrecision(wanted.dtype) && dtypes_[module] == DType::Float32) {
      notes_.push_back(fmt::format("{} is not lowered to {}: the rest of {} is to be float32.", match.label,
                                   nameOf(wanted.dtype), sites_[module].name));
    } else if (isWhole || opsUnder_[module] == 1) {
      cover(module, wanted.dtype);
    } else {
      widened.insert(widenTo(module, wanted.dtype));
    }
  }
  if (widened.size() == 1) widenings[*widened.begin()].push_back(wanted.at);
  if (widened.size() > 1) widenings[fmt::format("the {} modules that it is in", widened.size())].push_back(wanted.at);
}

void Regions::cover(SiteId module, DType dtype) {
  dtypes_[module] = dtype;
  for (const SiteId child : sites_[module].children) {
    if (isModule(child)) cover(child, dtype);
  }
}

std::string Regions::widenTo(SiteId site, DType dtype) {
  const SiteId module = moduleOf(sites_, site);
  const std::string name = module == kRootSite ? "the model" : sites_[module].name;
  // With its submodules, such a module would leave little in the policy's precision.
  const bool isMostOfModel = opsUnder_[module] * 2 > allOps() &&
                             std::ranges::any_of(calls_, [&](const auto& call) { return call.first == module; });
  if (isMostOfModel) {
    dtypes_[module] = dtype;
  } else {
    cover(module, dtype);
  }
  settle();
  return isMostOfModel ? "the code of " + name + " itself, without its submodules" : "all of " + name;
}

// A weight has one dtype in an eager model, so those who hold it and those who read it must agree.
void Regions::settle() {
  for (bool changed = halvesWeights_; std::exchange(changed, false);) {
    for (const auto& [reader, holder] : borrowings_) {
      if (dtypes_[reader] == dtypes_[holder]) continue;
      const bool readerLeads = dtypes_[reader] == DType::Float32 || !dtypes_[holder];
      const auto [leader, follower] = readerLeads ? std::pair(reader, holder) : std::pair(holder, reader);
      const DType dtype = dtypes_[follower] ? DType::Float32 : *dtypes_[leader];
      dtypes_[follower] = dtypes_[leader] = dtype;
      changed = true;
      if (!sites_[follower].isCalled) continue;
      notes_.push_back(fmt::format("{} is {} too, since it shares a weight with {}.", sites_[follower].name,
                                   nameOf(dtype), sites_[leader].name));
    }
  }
}

bool Regions::widenFurther() {
  const std::vector<std::optional<DType>> before = dtypes_;
  for (SiteId id = 1; id < sites_.size(); ++id) {
    if (before[id] == DType::Float32 && before[sites_[id].parent] != DType::Float32)
      widenTo(sites_[id].parent, DType::Float32);
  }
  // What had float32 for its own code alone now gets it for its submodules, the innermost first.
  for (auto id = static_cast<SiteId>(sites_.size()) - 1; id >= kRootSite && dtypes_ == before; --id) {
    if (before[id] == DType::Float32 || id == kRootSite) cover(id, DType::Float32);
  }
  settle();
  return dtypes_ != before;
}

std::vector<Regions::Entry> Regions::entries() const {
  std::set<SiteId> listed{kRootSite};
  for (SiteId id = 1; id < sites_.size(); ++id) {
    if (isModule(id) && dtypes_[id] != dtypes_[sites_[id].parent]) listed.insert(id);
  }
  for (const auto& [caller, called] : calls_) {
    if (dtypes_[caller] != dtypes_[called]) listed.insert(called);
  }
  std::vector<Entry> result;
  result.reserve(listed.size());
  for (const SiteId id : listed) result.push_back({sites_[id].name, dtypes_[id]});
  return result;
}

std::vector<PrecisionOverride> Regions::overrides() const {
  // An override at a module also reaches all that it holds and calls.
  std::vector<bool> isMixed(sites_.size());
  for (auto call = calls_.rbegin(); call != calls_.rend(); ++call)
    isMixed[call->first] =
        isMixed[call->first] || isMixed[call->second] || dtypes_[call->first] != dtypes_[call->second];
  for (auto id = static_cast<SiteId>(sites_.size()) - 1; id > kRootSite; --id) {
    const SiteId parent = sites_[id].parent;
    if (isModule(id) && (isMixed[id] || dtypes_[id] != dtypes_[parent])) isMixed[parent] = true;
  }
  std::vector<PrecisionOverride> result;
  for (SiteId id = 0; id < sites_.size(); ++id) {
    const bool isWholeModule = isModule(id) && !isMixed[id];
    const std::optional<DType> dtype = dtypes_[moduleOf(sites_, id)];
    if (dtype && (isWholeModule || isOuterOp(id)) && (id == kRootSite || isMixed[sites_[id].parent]))
      result.push_back({sites_[id].label(), *dtype});
  }
  return result;
}

int Regions::overriddenOps() const {
  int count = 0;
  for (SiteId id = 1; id < sites_.size(); ++id) count += isOuterOp(id) && dtypes_[sites_[id].parent] ? 1 : 0;
  return count;
}

}  // namespace hookscope::script
