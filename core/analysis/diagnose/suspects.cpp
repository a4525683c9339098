#include "core/analysis/diagnose/suspects.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/analysis/diagnose/wording.h"
#include "core/base/text.h"

namespace hookscope::diagnosis {
namespace {

/// More ops than this are named by their modules.
constexpr size_t kMostNamedOps = 16;

/// By module, the ops that an override there reaches: those below it, and those that run while it does.
std::map<SiteId, OpSet> opsByModule(const Graph& graph) {
  const SiteTree& sites = *graph.sites;
  const std::vector<bool> isInner = innerNodesOf(graph);
  std::map<SiteId, OpSet> ops;
  std::vector<SiteId> open;
  forEachStep(graph, graph.main, [&](const Step& step) {
    if (step.kind == Step::Kind::Enter) {
      open.push_back(graph.calls[step.index].site);
    } else if (step.kind == Step::Kind::Leave) {
      open.pop_back();
    } else if (const SiteId op = graph.nodes[step.index].site; op != kNoSite && !isInner[step.index]) {
      const auto addAbove = [&](SiteId site) {
        for (; site != kNoSite; site = sites[site].parent) {
          if (sites[site].kind == SiteKind::Module) ops[site].insert(op);
        }
      };
      addAbove(op);
      std::ranges::for_each(open, addAbove);
    }
  });
  return ops;
}

void coverWithModules(const Study& study, OpSet& left, Fix& fix) {
  const OpSet candidates = candidatesOf(study);
  const OpSet wanted = left;
  OpSet covered;
  // Parents come first, so the largest modules are taken.
  for (const auto& [module, ops] : opsByModule(study.graph())) {
    const auto isAllowed = [&](SiteId op) { return wanted.contains(op) || !candidates.contains(op); };
    if (!std::ranges::all_of(ops, isAllowed) ||
        std::ranges::count_if(ops, [&](SiteId op) { return left.contains(op); }) < 2)
      continue;
    fix.overrides.push_back({study.sites()[module].label(), DType::Float32});
    covered.insert(ops.begin(), ops.end());
    for (const SiteId op : ops) left.erase(op);
  }
  fix.opsChanged = static_cast<int>(covered.size());
}

bool isTooLarge(const Call& exact, DType dtype) {
  const double largest = exact.statistics.absMax();
  return isFloat(exact.dtype) && largest > limitsOf(dtype).largest && largest < kSentinel;
}

DType narrowestOf(const Call& call) {
  const bool hasFloat16 =
      call.dtype == DType::Float16 || std::ranges::count(call.reads, DType::Float16, &Read::dtype) > 0;
  return hasFloat16 ? DType::Float16 : DType::Float32;
}

/// How much worse than its inputs a call's result is.
double suspicionOf(const Call& call, double error, double inherited, const Call* exact, double tolerance) {
  constexpr double kOrdinaryRounding = 1e-3;
  constexpr double kCertain = 1e3;
  double score = error / (inherited + kOrdinaryRounding) * std::min(1.0, error / tolerance);
  const bool isFirstToOverflow = call.overflowed > 0 && inherited < 1;
  if (isFirstToOverflow || call.flow.overflowed > 0) score += kCertain;
  if (call.statistics.count > 0)
    score += 10.0 * static_cast<double>(call.flushed) / static_cast<double>(call.statistics.count);
  score += std::min(1.0, call.flow.lost / tolerance) * 10;
  const bool spoilsGradient =
      call.flow.spoiltBy == kNoCall && std::ranges::any_of(call.reads, &Read::wasHandedNonFinite);
  if (spoilsGradient) score += kCertain / 10;
  if (exact != nullptr && exact->flow.arrived.absMax() > 0 && exact->flow.peak > 0) {
    const double arrivedOff = std::abs(call.flow.arrived.absMax() / exact->flow.arrived.absMax() - 1);
    const double handedOff = std::abs(call.flow.peak / exact->flow.peak - 1);
    if (handedOff > tolerance) score += std::min(1.0, handedOff) / (arrivedOff + tolerance);
  }
  return score;
}

/// The cause of a jump in error lies shortly before it, and its fix reaches shortly after.
void spreadToNeighbours(const Profile& profile, std::vector<double>& scores) {
  constexpr double kUpstream = 0.6;
  constexpr double kDownstream = 0.4;
  std::vector<double> after = scores;
  for (size_t i = 0; i < scores.size(); ++i) {
    for (const Read& read : profile.calls[i].reads) {
      if (read.producer != kNoCall) after[i] = std::max(after[i], kDownstream * after[read.producer]);
    }
  }
  for (size_t i = scores.size(); i-- > 0;) {
    for (const Read& read : profile.calls[i].reads) {
      if (read.producer != kNoCall) scores[read.producer] = std::max(scores[read.producer], kUpstream * scores[i]);
    }
  }
  for (size_t i = 0; i < scores.size(); ++i) scores[i] = std::max(scores[i], after[i]);
}

}  // namespace

OpSet candidatesOf(const Study& study) {
  OpSet seen;
  OpSet candidates;
  for (const Call& call : study.actual->profile.calls) {
    if (call.isEdit() || call.place.site == kNoSite) continue;
    seen.insert(call.place.site);
    if (call.touchesLowPrecision && !call.givesNumber) candidates.insert(call.place.site);
  }
  // After a failure, or in the other branch.
  for (const Call& call : study.shadow->profile.calls) {
    if (!call.isEdit() && call.place.site != kNoSite && !seen.contains(call.place.site) && !call.givesNumber)
      candidates.insert(call.place.site);
  }
  return candidates;
}

Fix wideningOf(const Study& study, const OpSet& ops) {
  constexpr size_t kMostListed = 6;
  Fix fix;
  OpSet left = ops;
  if (ops.size() > kMostNamedOps) coverWithModules(study, left, fix);
  for (const SiteId op : left) fix.overrides.push_back({study.sites()[op].label(), DType::Float32});
  fix.opsChanged += static_cast<int>(left.size());

  const size_t listed = fix.overrides.size() <= kMostListed + 1 ? fix.overrides.size() : kMostListed;
  std::vector<std::string> names;
  for (const PrecisionOverride& entry : fix.overrides) {
    if (names.size() < listed) names.push_back(entry.at.starts_with("op:") ? entry.at.substr(3) : entry.at);
  }
  if (fix.overrides.size() > listed) names.push_back(fmt::format("and {} more", fix.overrides.size() - listed));
  fix.summary = fmt::format("Keep {} in float32: {}.", counted(fix.opsChanged, "op"), join(names, ", "));
  return fix;
}

OpSet outOfRange(const Study& study) {
  const Profile& shadow = study.shadow->profile;
  const OpSet candidates = candidatesOf(study);
  OpSet ops;
  for (const Call& exact : shadow.calls) {
    const Call* call = study.actual->profile.find(exact.key);
    // A hook's edit computes in the dtype of the op before it.
    if (call != nullptr && exact.isEdit() && !exact.reads.empty() && isTooLarge(exact, narrowestOf(*call))) {
      if (const SiteId op = shadow.calls[exact.reads[0].producer].place.site; candidates.contains(op)) ops.insert(op);
    }
    if (call == nullptr || !candidates.contains(exact.place.site)) continue;
    const DType dtype = narrowestOf(*call);
    const auto readsTooLarge = [&](const Read& read) {
      return read.producer != kNoCall && isTooLarge(shadow.calls[read.producer], dtype);
    };
    if (call->overflowed > 0 || isTooLarge(exact, dtype) || std::ranges::any_of(exact.reads, readsTooLarge))
      ops.insert(exact.place.site);
  }
  return ops;
}

std::vector<SiteId> rankSuspects(const Study& study, const Profile& profile) {
  const std::vector<double> errors = errorsOf(profile, study.shadow->profile);
  std::vector<double> scores(errors.size());
  for (size_t i = 0; i < scores.size(); ++i) {
    const Call& call = profile.calls[i];
    scores[i] = suspicionOf(call, errors[i], inheritedError(call, errors), study.shadow->profile.find(call.key),
                            study.rules.tolerance);
  }
  spreadToNeighbours(profile, scores);
  std::vector<double> bySite(study.sites().size());
  for (size_t i = 0; i < scores.size(); ++i) {
    if (const SiteId site = profile.calls[i].place.site; site != kNoSite)
      bySite[site] = std::max(bySite[site], scores[i]);
  }
  const OpSet candidates = candidatesOf(study);
  std::vector<SiteId> ranked(candidates.begin(), candidates.end());
  std::ranges::stable_sort(ranked, std::greater(), [&](SiteId site) { return bySite[site]; });
  return ranked;
}

std::vector<std::vector<SiteId>> connectedParts(const Study& study, const OpSet& ops) {
  const std::vector<Call>& calls = study.shadow->profile.calls;
  std::vector<CallIndex> leader(calls.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto leaderOf = [&](CallIndex index) {
    while (leader[index] != index) index = leader[index] = leader[leader[index]];
    return index;
  };
  const auto unite = [&](CallIndex a, CallIndex b) {
    leader[std::max(leaderOf(a), leaderOf(b))] = std::min(leaderOf(a), leaderOf(b));
  };
  // Under autocast a value too large for float16 also passes through ops that need no override.
  const auto takesPart = [&](const Call& call) {
    return ops.contains(call.place.site) || call.place.site == kNoSite || call.isEdit() ||
           isTooLarge(call, DType::Float16);
  };
  std::map<SiteId, CallIndex> firstCalls;
  for (CallIndex i = 0; i < calls.size(); ++i) {
    if (!takesPart(calls[i])) continue;
    if (ops.contains(calls[i].place.site)) unite(firstCalls.try_emplace(calls[i].place.site, i).first->second, i);
    for (const Read& read : calls[i].reads) {
      if (read.producer != kNoCall && takesPart(calls[read.producer])) unite(read.producer, i);
    }
  }
  const auto firstCallOf = [&](SiteId op) { return firstCalls.contains(op) ? firstCalls[op] : kNoCall; };
  std::vector<SiteId> ordered(ops.begin(), ops.end());
  std::ranges::stable_sort(ordered, {}, firstCallOf);
  std::vector<std::vector<SiteId>> parts;
  std::map<CallIndex, size_t> partOf;
  for (const SiteId op : ordered) {
    const CallIndex first = firstCallOf(op);
    const auto [entry, isNew] = partOf.try_emplace(first == kNoCall ? kNoCall : leaderOf(first), parts.size());
    if (isNew) parts.emplace_back();
    parts[entry->second].push_back(op);
  }
  return parts;
}

}  // namespace hookscope::diagnosis
