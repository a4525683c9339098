#include "core/analysis/diagnose/warnings.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/amp/autocast_lists.h"
#include "core/amp/plan.h"
#include "core/analysis/diagnose/suspects.h"
#include "core/analysis/diagnose/wording.h"

namespace hookscope::diagnosis {
namespace {

constexpr size_t kMostOfAKind = 3;
constexpr double kLeastHeadroom = 4;
/// By this factor a gradient may grow or shrink from the last layer to the first.
constexpr double kMostGradientGain = 1e4;
constexpr size_t kFewestLayers = 4;

Finding warningAt(const Study& study, const Profile& profile, CallIndex call, Phase phase, const char* kind,
                  std::string message) {
  Finding finding = findingAt(study, profile, call, phase, nullptr);
  finding.severity = Finding::Severity::Warning;
  finding.kind = kind;
  finding.message = std::move(message);
  return finding;
}

/// By call: whether its extreme value is a mask, which a constant put in.
std::vector<bool> masksOf(const Profile& shadow) {
  const double large = limitsOf(DType::Float16).largest / kLeastHeadroom;
  std::vector<bool> isMask(shadow.calls.size());
  for (size_t i = 0; i < isMask.size(); ++i) {
    const Call& call = shadow.calls[i];
    const auto readsMask = [&](const Read& read) { return read.producer != kNoCall && isMask[read.producer]; };
    const bool isLarge = call.statistics.absMax() > large || call.statistics.inf > 0;
    const bool isGiven =
        std::abs(call.largestGiven) > large && (call.largestGiven < 0 || std::abs(call.largestGiven) > 1e8);
    isMask[i] = isLarge && (isGiven || call.holdsMask() || std::ranges::any_of(call.reads, readsMask));
  }
  return isMask;
}

/// Ops that hand a large value on to each other.
struct Chain {
  double largest = 0;
  CallIndex peak = kNoCall;
  OpSet overflowing;
};

/// The largest first. A chain goes on through float32 ops, as a residual stream that a fix has widened does.
std::vector<Chain> chainsOfLargeValues(const Study& study) {
  const Profile& profile = study.actual->profile;
  const Profile& shadow = study.shadow->profile;
  const std::vector<bool> isMask = masksOf(shadow);
  const std::vector<bool> isUsed = profile.feedsOutputs();
  std::vector<CallIndex> startOf(profile.calls.size(), kNoCall);
  std::map<CallIndex, Chain> byStart;
  for (CallIndex i = 0; i < profile.calls.size(); ++i) {
    const Call& call = profile.calls[i];
    const CallIndex exact = shadow.indexOf(call.key);
    if (exact == kNoCall || isMask[exact] || !isUsed[i] || !isFloat(call.dtype)) continue;
    const double largest = shadow.calls[exact].statistics.absMax();
    const double limit = limitsOf(isLowPrecision(call.dtype) ? call.dtype : DType::Float16).largest;
    if (largest * kLeastHeadroom < limit || largest >= kSentinel) continue;
    startOf[i] = i;
    for (const Read& read : call.reads) {
      if (read.producer != kNoCall && startOf[read.producer] != kNoCall)
        startOf[i] = std::min(startOf[i], startOf[read.producer]);
    }
    if (!isLowPrecision(call.dtype)) continue;
    Chain& chain = byStart[startOf[i]];
    if (largest > chain.largest) std::tie(chain.largest, chain.peak) = std::pair(largest, i);
    if (largest > limit) chain.overflowing.insert(call.place.site);
  }
  std::vector<Chain> chains;
  chains.reserve(byStart.size());
  for (auto& [start, chain] : byStart) chains.push_back(std::move(chain));
  std::ranges::stable_sort(chains, std::greater(), &Chain::largest);
  return chains;
}

/// One warning for each chain, at its largest value.
void warnOfRange(const Study& study, std::vector<Finding>& warnings) {
  const Profile& profile = study.actual->profile;
  OpSet named;
  for (const auto& [largest, peak, overflowing] : chainsOfLargeValues(study)) {
    const Call& call = profile.calls[peak];
    if (named.size() == kMostOfAKind || !named.insert(call.place.site).second) continue;
    const double limit = limitsOf(call.dtype).largest;
    std::string message = fmt::format("{} reaches {}, and {} ends at {}", nameOf(study, call), number(largest),
                                      nameOf(call.dtype), number(limit));
    if (overflowing.empty()) {
      message += fmt::format(": values {:.2f} times as large would overflow.", limit / largest);
    } else {
      if (overflowing.size() > 1)
        message += fmt::format(". The same values overflow in {}", counted(std::ssize(overflowing) - 1, "more op"));
      message += ". With these inputs the infinities do no harm";
      // The engine rounds an op's gradient once. A framework also rounds its slope, and 0 times infinity is NaN.
      message += study.session.backward ? " here, but a framework's backward pass may make NaN of them." : ".";
    }
    warnings.push_back(
        warningAt(study, profile, peak, Phase::Forward, overflowing.empty() ? "headroom" : "overflow", message));
  }
}

/// Products, and writes into a tensor. Other ops promote the narrower dtype.
bool needsOneDType(std::string_view op) {
  constexpr std::array kWrites{"index_add", "index_copy", "index_put", "scatter", "scatter_add", "masked_scatter"};
  return autocastListOf(op, false) == AutocastList::Low || std::ranges::count(kWrites, op) > 0;
}

void warnOfMixedDTypes(const Study& study, std::vector<Finding>& warnings) {
  const Profile& profile = study.actual->profile;
  for (CallIndex i = 0; i < profile.calls.size(); ++i) {
    const Call& call = profile.calls[i];
    if (!needsOneDType(canonicalOf(study, call))) continue;
    std::vector<Read> floats;
    std::ranges::copy_if(call.reads, std::back_inserter(floats), isFloat, &Read::dtype);
    if (floats.size() < 2 || floats[0].dtype == floats[1].dtype) continue;
    warnings.push_back(warningAt(
        study, profile, i, Phase::Forward, "dtype-mismatch",
        fmt::format(
            "{} reads {} in {} and {} in {}. Hookscope converts one of them, but a framework refuses to run it.",
            nameOf(study, call), nameOf(study, profile, floats[0]), nameOf(floats[0].dtype),
            nameOf(study, profile, floats[1]), nameOf(floats[1].dtype))));
    return;
  }
}

/// A cast to float32 of more integers than the policy's dtype holds, whose source line does not name float32 itself.
bool mayLoseWholeNumbers(const Study& study, const Call& call) {
  if (call.isEdit() || call.place.site == kNoSite || call.dtype != DType::Float32) return false;
  if (!isExplicitCast(study.graph().nodes[call.key.node]) || call.reads.size() != 1 || !isInteger(call.reads[0].dtype))
    return false;
  const std::string code = sourceOf(study.sites()[call.place.site]).value_or(SourceLine()).code;
  const bool namesFloat32 = code.find(".float()") != std::string::npos || code.find("float32") != std::string::npos;
  return call.statistics.absMax() > 2 / limitsOf(study.session.precision.dtype).epsilon &&
         (!namesFloat32 || code.find(".dtype") != std::string::npos);
}

/// A trace in float32 alone spells `positions.to(x.dtype)` as it does `positions.float()`, so the other reading is
/// tried.
void warnOfFrozenCast(const Study& study, std::vector<Finding>& warnings) {
  const PrecisionSpec& precision = study.session.precision;
  if (precision.policy != Policy::CastAll || !study.graph().knownPrecisions.empty() ||
      study.lab->model().format.starts_with("ONNX"))
    return;
  const Profile& profile = study.actual->profile;
  OpSet tried;
  for (CallIndex i = 0; i < profile.calls.size() && tried.size() < kMostOfAKind; ++i) {
    const Call& call = profile.calls[i];
    if (!mayLoseWholeNumbers(study, call) || !tried.insert(call.place.site).second) continue;
    const std::string at = study.sites()[call.place.site].label();
    Fix lowering;
    lowering.overrides.push_back({at, precision.dtype});
    const Verdict verdict = study.attempt(lowering);
    if (verdict.passed) continue;
    warnings.push_back(warningAt(
        study, profile, i, Phase::Forward, "precision-loss",
        fmt::format(
            "{0} casts integers of up to {1} to float32. The file cannot tell if that dtype follows the model's, as "
            "in `.to(x.dtype)`. If it does, it is {2}, and then {3}. To diagnose that, export with "
            "hookscope.export.",
            nameOf(study, call), number(call.statistics.absMax()), nameOf(precision.dtype), verdict.symptom)));
  }
}

void warnOfLostGradient(const Study& study, std::vector<Finding>& warnings) {
  constexpr double kMuch = 0.25;
  const Profile& profile = study.actual->profile;
  // Kept gradients were compared with float32's, which says more.
  for (auto i = static_cast<CallIndex>(profile.calls.size()); !study.rules.comparesGradients && i-- > 0;) {
    const Flow& flow = profile.calls[i].flow;
    if (flow.lost < kMuch) continue;
    warnings.push_back(
        warningAt(study, profile, i, Phase::Backward, "gradient-underflow",
                  fmt::format("The gradient that {} {} is at most {}, and {} of it is lost in 16 bits. A larger loss "
                              "scale usually mends that. To have one found and verified, name gradients in `keep`.",
                              flow.isOfLoss ? "the loss hands to" : "comes back from", nameOf(study, profile.calls[i]),
                              number(flow.lostPeak), percent(flow.lost))));
    return;
  }
}

/// Null while the gain is ordinary.
const char* kindOfGain(double early, double late) {
  if (early <= 0 || late <= 0) return nullptr;
  if (early * kMostGradientGain < late) return "gradient-vanishing";
  return early > late * kMostGradientGain ? "gradient-exploding" : nullptr;
}

bool warnAcrossTime(const Study& study, std::vector<Finding>& warnings) {
  const Profile& profile = study.shadow->profile;
  for (const auto& [site, lengths] : profile.gradientsByCall) {
    const double early = lengths.begin()->second;
    const double late = lengths.rbegin()->second;
    const char* kind =
        lengths.size() >= kFewestLayers && study.sites()[site].kind == SiteKind::Op ? kindOfGain(early, late) : nullptr;
    if (kind == nullptr) continue;
    const Site& op = study.sites()[site];
    warnings.push_back(
        {.severity = Finding::Severity::Warning,
         .kind = kind,
         .place = {.phase = Phase::Backward, .site = site, .call = lengths.begin()->first},
         .session = study.session,
         .message = fmt::format(
             "Across {}, the gradient at {} goes from a length of {} in the last to {} in the first.",
             counted(static_cast<int64_t>(lengths.size()), "iteration"), op.name, number(late), number(early)),
         .source = sourceOf(op),
         .path = {site},
         .pathErrors = {0}});
    return true;
  }
  return false;
}

void warnAcrossDepth(const Study& study, std::vector<Finding>& warnings) {
  const Profile& profile = study.shadow->profile;
  std::vector<CallIndex> layers;
  for (CallIndex i = 0; i < profile.calls.size(); ++i) {
    const Call& call = profile.calls[i];
    if (call.flow.arrived.norm > 0 && autocastListOf(canonicalOf(study, call), false) == AutocastList::Low)
      layers.push_back(i);
  }
  if (layers.size() < kFewestLayers) return;
  // The largest at each end, since one branch's gradient, such as a query's, may be small in a sound model.
  const auto lengthAt = [&](CallIndex call) { return profile.calls[call].flow.arrived.norm; };
  const auto few = static_cast<std::ptrdiff_t>(std::min<size_t>(layers.size() / 8 + 1, 6));
  const CallIndex first = *std::ranges::max_element(layers.begin(), layers.begin() + few, {}, lengthAt);
  const CallIndex last = *std::ranges::max_element(layers.end() - few, layers.end(), {}, lengthAt);
  if (const char* kind = kindOfGain(lengthAt(first), lengthAt(last))) {
    warnings.push_back(warningAt(
        study, profile, first, Phase::Backward, kind,
        fmt::format("Across {}, the gradient goes from a length of {} at {} to {} at {}.",
                    counted(static_cast<int64_t>(layers.size()), "layer"), number(lengthAt(last)),
                    nameOf(study, profile.calls[last]), number(lengthAt(first)), nameOf(study, profile.calls[first]))));
  }
}

}  // namespace

std::vector<Finding> warningsOf(const Study& study) {
  std::vector<Finding> warnings;
  warnOfMixedDTypes(study, warnings);
  // Until the result is sound, nobody can say that an overflow is harmless.
  if (study.symptoms().empty()) {
    warnOfRange(study, warnings);
    warnOfFrozenCast(study, warnings);
  }
  warnOfLostGradient(study, warnings);
  if (!warnAcrossTime(study, warnings)) warnAcrossDepth(study, warnings);
  return warnings;
}

}  // namespace hookscope::diagnosis
