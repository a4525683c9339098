#include "core/analysis/diagnose/warnings.h"

#include <algorithm>
#include <cmath>

#include "core/amp/autocast_lists.h"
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
    isMask[i] = isLarge && (isGiven || std::ranges::any_of(call.reads, readsMask));
  }
  return isMask;
}

/// One warning for each chain of ops that hand a large value on, at its largest.
void warnOfRange(const Study& study, std::vector<Finding>& warnings) {
  const Profile& profile = study.actual->profile;
  const Profile& shadow = study.shadow->profile;
  const std::vector<bool> isMask = masksOf(shadow);
  const std::vector<bool> isUsed = profile.feedsOutputs();
  std::vector<CallIndex> chainOf(profile.calls.size(), kNoCall);
  std::map<CallIndex, std::pair<double, CallIndex>> peaks;
  for (CallIndex i = 0; i < profile.calls.size(); ++i) {
    const Call& call = profile.calls[i];
    const CallIndex exact = shadow.indexOf(call.key);
    if (exact == kNoCall || isMask[exact] || !isUsed[i] || !isLowPrecision(call.dtype)) continue;
    const double largest = shadow.calls[exact].statistics.absMax();
    if (largest * kLeastHeadroom < limitsOf(call.dtype).largest || largest >= kSentinel) continue;
    chainOf[i] = i;
    for (const Read& read : call.reads) {
      if (read.producer != kNoCall && chainOf[read.producer] != kNoCall) chainOf[i] = chainOf[read.producer];
    }
    if (auto& peak = peaks[chainOf[i]]; largest > peak.first) peak = {largest, i};
  }
  std::vector<std::pair<double, CallIndex>> worst;
  worst.reserve(peaks.size());
  for (const auto& [chain, peak] : peaks) worst.push_back(peak);
  std::ranges::sort(worst, std::greater());
  OpSet named;
  for (const auto& [largest, index] : worst) {
    const Call& call = profile.calls[index];
    if (named.size() == kMostOfAKind || !named.insert(call.place.site).second) continue;
    const double limit = limitsOf(call.dtype).largest;
    const std::string reach = fmt::format("{} reaches {}, and {} ends at {}", nameOf(study, call), number(largest),
                                          nameOf(call.dtype), number(limit));
    warnings.push_back(largest > limit ? warningAt(study, profile, index, Phase::Forward, "overflow",
                                                   reach + ". With these inputs its infinities do no harm.")
                                       : warningAt(study, profile, index, Phase::Forward, "headroom",
                                                   fmt::format("{}: values {:.2f} times as large would overflow.",
                                                               reach, limit / largest)));
  }
}

void warnOfMixedDTypes(const Study& study, std::vector<Finding>& warnings) {
  const Profile& profile = study.actual->profile;
  for (CallIndex i = 0; i < profile.calls.size(); ++i) {
    const Call& call = profile.calls[i];
    if (call.reads.size() < 2 || autocastListOf(canonicalOf(study, call), false) != AutocastList::Low) continue;
    const DType first = call.reads[0].dtype;
    const DType second = call.reads[1].dtype;
    if (first == second || !isFloat(first) || !isFloat(second)) continue;
    warnings.push_back(warningAt(
        study, profile, i, Phase::Forward, "dtype-mismatch",
        fmt::format(
            "{} reads {} in {} and {} in {}. Hookscope widens the narrower one, but a framework refuses to run it.",
            nameOf(study, call), nameOf(study, profile, call.reads[0]), nameOf(first),
            nameOf(study, profile, call.reads[1]), nameOf(second))));
    return;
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
                  fmt::format("At {} the gradient is at most {}, and {} of it is lost in 16 bits. Keep the gradients, "
                              "and a loss scale is tried.",
                              nameOf(study, profile.calls[i]), number(flow.lostPeak), percent(flow.lost))));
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
  if (study.symptoms().empty()) warnOfRange(study, warnings);
  warnOfLostGradient(study, warnings);
  if (!warnAcrossTime(study, warnings)) warnAcrossDepth(study, warnings);
  return warnings;
}

}  // namespace hookscope::diagnosis
