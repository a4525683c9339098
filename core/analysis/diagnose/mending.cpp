#include "core/analysis/diagnose/mending.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/diagnose/remedies.h"
#include "core/analysis/diagnose/wording.h"

namespace hookscope::diagnosis {
namespace {

using Part = std::vector<SiteId>;

/// Each costs a few runs to explain. Any more share the last finding.
constexpr size_t kMostFaults = 8;
/// An override of more ops than this is second to a clamped constant.
constexpr int kFewOps = 6;
/// One of more than this is worth the runs that it takes to try bfloat16.
constexpr int kManyOps = 24;

bool isKnown(const std::vector<Finding>& findings, const Finding& finding) {
  return std::ranges::any_of(findings, [&](const Finding& other) {
    return other.place.site == finding.place.site && other.kind == finding.kind &&
           (finding.place.site != kRootSite || other.message == finding.message);
  });
}

/// Where NaN has spread to a whole result, only the op's own values show that a guard changes what was sound.
bool keepsSoundValues(const Call& guarded, const Call& before, double tolerance) {
  const double allowed = tolerance * before.statistics.absMax();
  return std::ranges::equal(guarded.sample, before.sample,
                            [=](float x, float y) { return !std::isfinite(y) || std::abs(x - y) <= allowed; });
}

/// Whether the guard ends this fault, and leaves the values that were sound as they were.
bool ends(const Study& study, const Fix& guard, const Cause& cause, const Symptom& symptom) {
  Session guarded = float32Shadow(study.session);
  guard.applyTo(guarded);
  const ObservedPtr run = study.lab->observe(guarded);
  if (run->outcome.failure) return false;
  Rules rules = study.rules;
  rules.comparesGradients = false;
  if (distance(run->outcome, study.shadow->outcome, rules) > rules.tolerance / 10) return false;
  const Call& before = study.shadow->profile.calls[cause.call];
  const Call* call = run->profile.find(before.key);
  if (call != nullptr && cause.finding.kind == "invalid-value" && !keepsSoundValues(*call, before, rules.tolerance))
    return false;
  if (std::ranges::count(symptomsOf(run->outcome, study.rules), symptom.subject, &Symptom::subject) == 0) return true;
  // Another fault may keep the symptom alive.
  if (call == nullptr || !call->isFinite()) return false;
  if (symptom.kind == Symptom::Kind::Zero) return false;
  return !symptom.isGradient || std::ranges::none_of(call->reads, &Read::wasHandedNonFinite);
}

/// Explains one symptom of the float32 run. True if the study has changed by a fix for it.
bool mendInFloat32(Study& study, const Symptom& symptom, std::vector<Finding>& findings) {
  Cause cause = causeInFloat32(study, symptom);
  if (isKnown(findings, cause.finding)) return false;
  for (const Fix& guard : guardsFor(study, cause)) {
    if (!ends(study, guard, cause, symptom)) continue;
    cause.finding.fix = guard;
    Session guarded = study.session;
    guard.applyTo(guarded);
    study = Study(*study.lab, guarded, study.rules);
    break;
  }
  findings.push_back(std::move(cause.finding));
  return findings.back().fix.has_value();
}

/// Of the symptoms that both runs have, those that no other one explains.
Symptoms symptomsInFloat32(const Study& study) {
  Symptoms symptoms = symptomsOf(study.shadow->outcome, study.rules);
  const Symptoms own = symptomsOf(study.actual->outcome, study.rules);
  std::erase_if(symptoms, [&](const Symptom& symptom) {
    return !study.actual->outcome.failure && std::ranges::count(own, symptom.subject, &Symptom::subject) == 0;
  });
  const auto isBad = [](const Symptom& symptom) { return symptom.kind == Symptom::Kind::NotFinite; };
  const auto isBadOutput = [&](const Symptom& symptom) { return isBad(symptom) && symptom.output >= 0; };
  const auto isBadValue = [&](const Symptom& symptom) { return isBad(symptom) && !symptom.isGradient; };
  if (std::ranges::any_of(symptoms, isBadOutput)) {
    std::erase_if(symptoms, std::not_fn(isBadOutput));
  } else if (std::ranges::any_of(symptoms, isBadValue)) {
    std::erase_if(symptoms, std::not_fn(isBadValue));
  }
  return symptoms;
}

void mendFloat32Faults(Study& study, std::vector<Finding>& findings) {
  // Hundreds of gradients may share one cause, and each look at one costs a run.
  const size_t mostSymptoms = study.isCheap() ? 64 : 4;
  const size_t limit = findings.size() + 4 * kMostFaults;
  for (bool hasChanged = true; hasChanged && findings.size() < limit;) {
    hasChanged = false;
    const Symptoms symptoms = symptomsInFloat32(study);
    const size_t stride = symptoms.size() / mostSymptoms + 1;
    for (size_t i = 0; i < symptoms.size() && !hasChanged; i += stride) {
      study.lab->report("Following a fault that float32 has too", 0.2);
      hasChanged = mendInFloat32(study, symptoms[i], findings);
    }
  }
}

OpSet without(OpSet ops, const Part& part) {
  for (const SiteId op : part) ops.erase(op);
  return ops;
}

/// A fault for each connected part. Parts that only tip the result over the tolerance are one fault, the last.
std::vector<Part> faultsOf(const Study& study, const Widening& widening, bool& endsInRounding) {
  constexpr double kMarginal = 1.5;
  const OpSet tooLarge = outOfRange(study);
  const auto isMarginal = [&](SiteId op) {
    const auto known = widening.errorWithout.find(op);
    return known != widening.errorWithout.end() ? known->second < kMarginal * study.rules.tolerance
                                                : !tooLarge.contains(op);
  };
  std::vector<Part> faults;
  std::vector<Part> marginal;
  for (Part& part : connectedParts(study, widening.ops))
    (std::ranges::all_of(part, isMarginal) ? marginal : faults).push_back(std::move(part));
  const auto foldFrom = [](std::vector<Part>& parts, size_t last) {
    for (size_t i = last + 1; i < parts.size(); ++i)
      parts[last].insert(parts[last].end(), parts[i].begin(), parts[i].end());
    parts.resize(std::min(parts.size(), last + 1));
  };
  foldFrom(faults, kMostFaults - 1);
  foldFrom(marginal, 0);
  endsInRounding = !marginal.empty() && marginal[0].size() > kFewOps;
  faults.insert(faults.end(), marginal.begin(), marginal.end());
  return faults;
}

Finding findingFor(const Study& study, const Widening& widening, const Part& part) {
  const OpSet others = without(widening.ops, part);
  const Fix rest = wideningOf(study, others);
  const Study faulty = others.empty() ? study : study.with(rest);
  const Symptoms symptoms = faulty.symptoms();
  Cause cause = causeAmong(faulty, part, widening, symptoms.empty() ? study.symptoms().front() : symptoms.front());
  Finding& finding = cause.finding;
  finding.fix = wideningOf(study, {part.begin(), part.end()});
  if (study.session.precision.policy == Policy::None)
    finding.fix->summary += " No policy casts their results back, so the ops that read them widen too.";

  std::optional<Fix> clamp = finding.kind == "overflow" ? clampOfConstant(faulty, cause.call) : std::nullopt;
  if (!clamp || !faulty.attempt(*clamp).passed) return finding;
  if (finding.fix->opsChanged > kFewOps) std::swap(*clamp, *finding.fix);
  finding.alternatives.push_back(*clamp);
  return finding;
}

std::optional<Fix> passingBFloat16(const Study& study) {
  std::optional<Fix> fix = switchToBFloat16(study);
  if (fix) study.lab->report("Trying bfloat16", 0.9);
  return fix && study.attempt(*fix).passed ? fix : std::nullopt;
}

/// No override helps, as when a hook casts. The likeliest suspect is still worth naming.
Finding findingWithoutWidening(const Study& study) {
  Part suspects = rankSuspects(study, study.actual->profile);
  suspects.resize(std::min<size_t>(suspects.size(), 1));
  Finding finding = causeAmong(study, suspects, {}, study.symptoms().front()).finding;
  finding.fix = passingBFloat16(study);
  if (!finding.fix) finding.message += " Keeping every op in float32 does not mend it.";
  return finding;
}

std::vector<Finding> precisionFindings(const Study& study) {
  const std::optional<Widening> widening = findWidening(study);
  if (!widening) return {findingWithoutWidening(study)};
  bool endsInRounding = false;
  std::vector<Finding> findings;
  for (const Part& part : faultsOf(study, *widening, endsInRounding)) {
    study.lab->report("Looking at the cause", 0.85);
    findings.push_back(findingFor(study, *widening, part));
  }
  if (endsInRounding) {
    findings.back().kind = "precision-loss";
    findings.back().message =
        "No one op is at fault here: the rounding of many adds up. For one, " + findings.back().message;
  }
  const auto size = static_cast<int>(widening->ops.size());
  if (const std::optional<Fix> wider = study.isCheap() || size > kManyOps ? passingBFloat16(study) : std::nullopt) {
    const bool isMostOfModel = size > kManyOps && 2 * widening->ops.size() > candidatesOf(study).size();
    for (Finding& finding : findings)
      finding.alternatives.push_back(isMostOfModel ? *std::exchange(finding.fix, wider) : *wider);
  }
  return findings;
}

std::optional<Finding> lossScaleFinding(const Study& study) {
  std::optional<Cause> cause = causeInGradientRange(study, {}, study.symptoms().front());
  if (!cause) return std::nullopt;
  for (const Fix& scale : lossScalesFor(study)) {
    study.lab->report("Trying a loss scale", 0.85);
    if (!study.attempt(scale).passed) continue;
    cause->finding.fix = scale;
    return cause->finding;
  }
  return std::nullopt;
}

/// True if there was a fix to apply.
bool adopt(Study& study, std::vector<Finding> found, std::vector<Finding>& findings) {
  Fix all;
  bool hasFix = false;
  for (Finding& finding : found) {
    if (finding.fix) merge(all, *finding.fix);
    hasFix = hasFix || finding.fix;
    if (finding.fix || !isKnown(findings, finding)) findings.push_back(std::move(finding));
  }
  study.lab->report("Verifying the fix", 0.95);
  if (hasFix) study = study.with(all);
  return hasFix;
}

void mendPrecisionFaults(Study& study, std::vector<Finding>& findings) {
  if (study.symptoms().empty()) return;
  if (const Study forward = study.forwardOnly(); !study.session.train && !forward.symptoms().empty()) {
    if (!adopt(study, precisionFindings(forward), findings) || !study.session.backward || study.symptoms().empty())
      return;
  }
  const std::optional<Finding> scaled = study.symptoms().front().isGradient ? lossScaleFinding(study) : std::nullopt;
  adopt(study, scaled ? std::vector{*scaled} : precisionFindings(study), findings);
}

}  // namespace

Study mend(Study study, std::vector<Finding>& findings) {
  const auto known = std::ssize(findings);
  mendFloat32Faults(study, findings);
  mendPrecisionFaults(study, findings);
  // A head that the loss does not use must not stand before the NaN that the user came with.
  std::stable_partition(findings.begin() + known, findings.end(),
                        [](const Finding& finding) { return finding.kind != "gradient-missing"; });
  return study;
}

}  // namespace hookscope::diagnosis
