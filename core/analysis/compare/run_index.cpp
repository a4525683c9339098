#include "core/analysis/compare/run_index.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/analysis/compare/difference.h"

namespace hookscope::compare {
namespace {

/// A cheap test that equal tensors pass.
bool mayBeEqual(const Statistics& a, const Statistics& b, double tolerance) {
  const double margin = tolerance * a.absMax();
  return a.nan == b.nan && a.inf == b.inf && std::abs(a.min - b.min) <= margin && std::abs(a.max - b.max) <= margin &&
         std::abs(a.mean - b.mean) <= margin && std::abs(a.std - b.std) <= margin;
}

using ModulesByName = std::map<std::string, SiteId, std::less<>>;

ModulesByName modulesOf(const RunIndex& index) {
  ModulesByName modules;
  const SiteTree& sites = index.run().model->sites();
  for (SiteId site = kRootSite + 1; site < std::ssize(sites); ++site) {
    if (sites[site].kind == SiteKind::Module) modules[sites[site].name] = site;
  }
  return modules;
}

using SitePairs = std::vector<std::pair<SiteId, SiteId>>;

/// Each module of `plain` with the one of `wrapped`, under the prefix that pairs the most.
SitePairs pairUnderPrefix(const ModulesByName& plain, const ModulesByName& wrapped) {
  std::vector<std::string> prefixes{""};
  for (const auto& [name, site] : wrapped) {
    if (std::ranges::count(name, '.') < 2) prefixes.push_back(name + ".");
  }
  SitePairs most;
  for (const std::string& prefix : prefixes) {
    SitePairs pairs;
    for (const auto& [name, site] : plain) {
      if (const auto found = wrapped.find(prefix + name); found != wrapped.end())
        pairs.emplace_back(site, found->second);
    }
    if (pairs.size() > most.size()) most = std::move(pairs);
  }
  return most;
}

}  // namespace

RunIndex::RunIndex(const RecordedRun& run) : run_(run) {
  for (int i = 0; i < std::ssize(run.tensors); ++i) {
    const SeenTensor& tensor = run.tensors[i];
    Calls& calls = calls_[tensor.site];
    if (tensor.index == 0) calls.emplace_back();
    calls.back().push_back(i);
    if (tensor.origin == i) byCount_[tensor.value.statistics.count].push_back(i);
  }
}

const RunIndex::Calls& RunIndex::callsOf(SiteId site) const {
  static const Calls none;
  const auto found = calls_.find(site);
  return found == calls_.end() ? none : found->second;
}

bool RunIndex::isLeafModule(int tensor) const {
  const SiteTree& sites = run_.model->sites();
  return isModule(tensor) && std::ranges::none_of(run_.siteOf(tensor).children,
                                                  [&](SiteId child) { return sites[child].kind == SiteKind::Module; });
}

int RunIndex::findEqual(const TensorRecord& wanted, double tolerance, int from) const {
  constexpr size_t kMostTried = 8;
  const Statistics& statistics = wanted.statistics;
  const auto sameCount = byCount_.find(statistics.count);
  if (statistics.min == statistics.max || sameCount == byCount_.end()) return kNone;
  std::vector<std::pair<double, int>> likely;
  for (const int tensor : sameCount->second) {
    const TensorRecord& value = (*this)[tensor].value;
    if (tensor >= from && areComparable(wanted.shape, value.shape) &&
        mayBeEqual(statistics, value.statistics, tolerance)) {
      likely.emplace_back(std::abs(statistics.norm - value.statistics.norm), tensor);
    }
  }
  std::ranges::sort(likely);
  likely.resize(std::min(likely.size(), kMostTried));
  int nearest = kNone;
  double least = std::nextafter(tolerance, INFINITY);
  for (const auto& [distance, tensor] : likely) {
    const double error = differenceBetween(wanted.values->load(), (*this)[tensor].value.values->load()).error;
    if (error >= least) continue;
    least = error;
    nearest = tensor;
  }
  return nearest;
}

int RunIndex::firstModuleWith(int tensor) const {
  if (isModule(tensor)) return tensor;
  const std::vector<int>& readers = (*this)[tensor].readers;
  const auto found = std::ranges::find_if(
      readers, [&](int reader) { return (*this)[reader].origin == tensor && (*this)[reader].site != kRootSite; });
  return found == readers.end() ? tensor : *found;
}

int RunIndex::batchNormAfter(int tensor) const {
  for (const int reader : (*this)[tensor].readers) {
    if (isModule(reader)) {
      if (const int norm = batchNormAfter(reader); norm != kNone) return norm;
    } else if (isBatchNorm((*this)[reader])) {
      return reader;
    }
  }
  return kNone;
}

int RunIndex::onlyArgumentOf(int tensor) const {
  const SiteId module = (*this)[tensor].site;
  std::vector<int> arguments = nearestSources(tensor, [&](int source) {
    return (*this)[source].site == module || !isWithin(run_.model->sites(), (*this)[source].site, module);
  });
  std::erase_if(arguments, [&](int source) { return !isFloat((*this)[source].value.dtype); });
  return arguments.size() == 1 ? arguments[0] : kNone;
}

std::vector<int> RunIndex::nearestSources(int tensor, const std::function<bool(int)>& isWanted) const {
  std::vector<int> found;
  std::set<int> seen;
  for (std::vector<int> open = (*this)[tensor].sources; !open.empty();) {
    const int next = open.back();
    open.pop_back();
    if (!seen.insert(next).second) continue;
    if (isWanted(next)) {
      found.push_back(next);
    } else {
      open.insert(open.end(), (*this)[next].sources.begin(), (*this)[next].sources.end());
    }
  }
  return found;
}

std::vector<int> RunIndex::soonAfter(const std::vector<int>& tensors) const {
  constexpr int kMostOps = 12;
  // A reader comes after what it reads, so each entry is complete when its turn comes.
  std::map<int, int> opsUntil;
  for (const int tensor : tensors) opsUntil[tensor] = 0;
  std::vector<int> found;
  for (const auto& [tensor, ops] : opsUntil) {
    if (ops > 0) found.push_back(tensor);
    for (const int reader : (*this)[tensor].readers) {
      const int further = ops + (isModule(reader) ? 0 : 1);
      if (further > kMostOps) continue;
      int& known = opsUntil.try_emplace(reader, further).first->second;
      known = std::min(known, further);
    }
  }
  return found;
}

std::string_view kindOfOp(const SeenTensor& tensor) {
  if (tensor.node == nullptr || !tensor.node->op) return {};
  std::string_view kind = tensor.node->op->canonical;
  if (kind.ends_with('_')) kind.remove_suffix(1);
  return kind.starts_with("conv") ? "convolution" : kind;
}

bool isBatchNorm(const SeenTensor& tensor) { return kindOfOp(tensor).find("batch_norm") != std::string_view::npos; }

std::vector<std::pair<RunIndex::Calls, RunIndex::Calls>> modulesOfSameName(const RunIndex& a, const RunIndex& b) {
  const ModulesByName first = modulesOf(a);
  const ModulesByName second = modulesOf(b);
  SitePairs pairs = pairUnderPrefix(first, second);
  if (const SitePairs reversed = pairUnderPrefix(second, first); reversed.size() > pairs.size()) {
    pairs.clear();
    for (const auto& [ofSecond, ofFirst] : reversed) pairs.emplace_back(ofFirst, ofSecond);
  }
  std::vector<std::pair<RunIndex::Calls, RunIndex::Calls>> calls;
  calls.reserve(pairs.size());
  for (const auto& [ofFirst, ofSecond] : pairs) calls.emplace_back(a.callsOf(ofFirst), b.callsOf(ofSecond));
  return calls;
}

}  // namespace hookscope::compare
