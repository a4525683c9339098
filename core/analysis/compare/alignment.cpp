#include "core/analysis/compare/alignment.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/analysis/compare/difference.h"
#include "core/analysis/compare/run_index.h"
#include "core/engine/shared_inputs.h"

namespace hookscope::compare {
namespace {

std::vector<Counterpart> alignBySite(const RecordedRun& guide, const RecordedRun& other) {
  std::map<std::tuple<SiteId, int, int>, int> positions;
  for (int i = 0; i < std::ssize(other.tensors); ++i)
    positions[{other.tensors[i].site, other.tensors[i].turn, other.tensors[i].index}] = i;
  std::vector<Counterpart> result;
  result.reserve(guide.tensors.size());
  for (const SeenTensor& tensor : guide.tensors) {
    const auto found = positions.find({tensor.site, tensor.turn, tensor.index});
    result.push_back(found == positions.end() ? Counterpart() : Counterpart{Match::Name, found->second});
  }
  return result;
}

/// Aligns two files of one model, whose ops differ and whose modules may be merged, renamed or lost.
class Aligner {
 public:
  Aligner(const RecordedRun& guide, const RecordedRun& other, double tolerance)
      : guide_(guide), other_(other), tolerance_(tolerance), result_(guide.tensors.size()) {}

  std::vector<Counterpart> align() {
    pairInputsOfRuns();
    for (const auto& [own, others] : modulesOfSameName(guide_, other_)) pairCalls(own, others);
    for (int tensor = 0; tensor < std::ssize(result_); ++tensor) {
      if (result_[tensor].match == Match::None) findByValue(tensor);
    }
    for (int tensor = 0; tensor < std::ssize(result_); ++tensor) {
      if (guide_.isModule(tensor) && guide_[tensor].site != kRootSite) settle(tensor);
    }
    for (int tensor = 0; tensor < std::ssize(result_); ++tensor) pairArguments(tensor);
    return std::move(result_);
  }

 private:
  Difference differenceOf(int own, int others) const {
    return differenceBetween(guide_[own].value.values->load(), other_[others].value.values->load());
  }
  bool fit(int own, int others) const { return areComparable(guide_[own].value.shape, other_[others].value.shape); }
  bool agrees(int own) const {
    return result_[own].tensor != kNone && differenceOf(own, result_[own].tensor).error <= tolerance_;
  }

  void pair(int own, int others, Match match) {
    result_[own] = {match, others};
    claimed_.insert(other_[others].origin);
  }

  void pairInputsOfRuns() {
    const Graph& own = guide_.run().model->graph;
    const Graph& others = other_.run().model->graph;
    const std::vector<std::optional<size_t>> pairs = pairInputs(others, own);
    for (size_t i = 0; i < pairs.size(); ++i) {
      if (!pairs[i]) continue;
      pairCalls(guide_.callsOf(own.values[own.main.inputs[i]].site),
                other_.callsOf(others.values[others.main.inputs[*pairs[i]]].site), /*isInOrder=*/true);
    }
    pairCalls(guide_.callsOf(kRootSite), other_.callsOf(kRootSite), /*isInOrder=*/true);
  }

  void pairCalls(const RunIndex::Calls& own, const RunIndex::Calls& others, bool isInOrder = false) {
    // If one file has lost a call, the numbers no longer say which is which.
    if (own.size() != others.size() && !isInOrder) return;
    for (size_t call = 0; call < std::min(own.size(), others.size()); ++call) {
      if (isInOrder && own[call].size() == others[call].size()) {
        for (size_t i = 0; i < own[call].size(); ++i) pair(own[call][i], others[call][i], Match::Name);
      } else if (!pairNearest(own[call], others[call]) && isInOrder) {
        pair(own[call][0], others[call][0], Match::Name);
      }
    }
  }

  /// A file without signatures lists a module's results in an order of its own, and leaves out the unused ones.
  bool pairNearest(const std::vector<int>& own, const std::vector<int>& others) {
    std::vector<std::tuple<double, int, int>> candidates;
    const bool hasChoice = own.size() > 1 || others.size() > 1;
    for (const int a : own) {
      for (const int b : others) {
        if (fit(a, b)) candidates.emplace_back(hasChoice ? differenceOf(a, b).norm : 0, a, b);
      }
    }
    std::ranges::sort(candidates);
    std::set<int> taken;
    for (const auto& [distance, a, b] : candidates) {
      if (result_[a].match == Match::None && taken.insert(b).second) pair(a, b, Match::Name);
    }
    return !candidates.empty();
  }

  bool findByValue(int own, int from = 0) {
    const int found = other_.findEqual(guide_[own].value, tolerance_, from);
    if (found != kNone) pair(own, guide_.isModule(own) ? other_.firstModuleWith(found) : found, Match::Value);
    return found != kNone;
  }

  void settle(int own) {
    Counterpart& counterpart = result_[own];
    if (counterpart.match == Match::None && isFoldedIntoNorm(own)) counterpart = {Match::Folded};
    if (counterpart.match == Match::None) findByPosition(own);
    if (counterpart.tensor == kNone || counterpart.match == Match::Value) return;
    const int others = counterpart.tensor;
    const int norm = guide_.batchNormAfter(own);
    if (norm != kNone && other_.batchNormAfter(others) == kNone && !agrees(own)) {
      foldedInto_[norm] = others;
      counterpart = {Match::Folded};
    } else if (counterpart.match == Match::Name && !agrees(own) && !findByValue(own, others + 1) &&
               guide_.findEqual(other_[others].value, tolerance_, own + 1) != kNone) {
      // The other file's module has swallowed the ops after it, and is right about their result.
      counterpart = {};
    }
  }

  void findByPosition(int own) {
    const SeenTensor& tensor = guide_[own];
    if (const auto fold = foldedInto_.find(tensor.origin); fold != foldedInto_.end())
      return pair(own, fold->second, Match::Position);
    if (tensor.origin != own && result_[tensor.sources[0]].match != Match::None) {
      const Counterpart& inner = result_[tensor.sources[0]];
      result_[own] = {inner.match == Match::Folded ? Match::Folded : Match::Position, inner.tensor};
      return;
    }
    std::vector<int> anchors;
    for (const int source : guide_.nearestSources(own, [&](int at) { return result_[at].tensor != kNone; }))
      anchors.push_back(other_[result_[source].tensor].origin);
    int nearest = kNone;
    double least = INFINITY;
    for (const int others : other_.soonAfter(anchors)) {
      const bool isAlike = other_.isModule(others) ? other_[others].site != kRootSite : doAlike(tensor, other_[others]);
      if (!isAlike || claimed_.contains(other_[others].origin) || !fit(own, others)) continue;
      // Among results that are all far off, the first is the likeliest.
      const double distance = std::min(differenceOf(own, others).norm, 0.9);
      if (distance >= least) continue;
      least = distance;
      nearest = others;
    }
    if (nearest != kNone) pair(own, other_.firstModuleWith(nearest), Match::Position);
  }

  static bool doAlike(const SeenTensor& a, const SeenTensor& b) {
    return !kindOfOp(a).empty() && kindOfOp(a) == kindOfOp(b);
  }

  /// So that a layer is not blamed for what its parent's own ops handed it.
  void pairArguments(int own) {
    const int others = result_[own].tensor;
    if (others == kNone || !guide_.isLeafModule(own) || !other_.isLeafModule(others)) return;
    const int argument = guide_.onlyArgumentOf(own);
    const int counterpart = other_.onlyArgumentOf(others);
    if (argument != kNone && counterpart != kNone && result_[argument].match == Match::None &&
        fit(argument, counterpart)) {
      pair(argument, counterpart, Match::Position);
    }
  }

  /// For a merged layer that the other file names after the batch norm.
  bool isFoldedIntoNorm(int own) const {
    const int norm = guide_.batchNormAfter(own);
    const int merged = norm == kNone ? kNone : result_[guide_.firstModuleWith(norm)].tensor;
    return merged != kNone && !isBatchNorm(other_[merged]);
  }

  RunIndex guide_;
  RunIndex other_;
  double tolerance_;
  std::vector<Counterpart> result_;
  std::set<int> claimed_;          ///< The origins of the other run's tensors that are some tensor's counterpart.
  std::map<int, int> foldedInto_;  ///< By a batch norm's result, the other run's result of the merged layer.
};

}  // namespace

bool haveSameSites(const Model& a, const Model& b) {
  return std::ranges::equal(a.sites(), b.sites(), [](const Site& x, const Site& y) {
    return x.kind == y.kind && x.name == y.name && x.type == y.type && x.parent == y.parent;
  });
}

std::vector<Counterpart> align(const RecordedRun& guide, const RecordedRun& other, double tolerance) {
  if (haveSameSites(*guide.model, *other.model)) return alignBySite(guide, other);
  return Aligner(guide, other, tolerance).align();
}

}  // namespace hookscope::compare
