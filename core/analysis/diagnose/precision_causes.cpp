#include <algorithm>
#include <cmath>

#include "core/analysis/diagnose/causes.h"
#include "core/analysis/diagnose/witnesses.h"
#include "core/analysis/diagnose/wording.h"

namespace hookscope::diagnosis {
namespace {

/// The op on the path that turns the damage into NaN or infinities, or else magnifies it most.
std::string tellConsequence(const Study& study, CallIndex cause, const Symptom& symptom) {
  const Profile& profile = study.actual->profile;
  const std::vector<double> errors = errorsOf(profile, study.shadow->profile);
  const bool beginsFinite = profile.calls[cause].isFinite();
  CallIndex worst = kNoCall;
  double worstGain = 4;
  for (const CallIndex index : pathTo(study, profile, cause, symptom)) {
    const Call& call = profile.calls[index];
    const Call* exact = study.shadow->profile.find(call.key);
    if (index <= cause || exact == nullptr) continue;
    const bool turnsBad =
        call.statistics.nan > exact->statistics.nan || (beginsFinite && call.statistics.inf > exact->statistics.inf);
    if (turnsBad && profile.calls[cause].statistics.nan == 0)
      return fmt::format(" From that, {} gives {}.", nameOf(study, call), nonFinite(call.statistics));
    if (!beginsFinite && call.isFinite() && call.statistics.zeros > exact->statistics.zeros) {
      return fmt::format(" {} turns the infinities into {}, so no NaN gives the fault away.", nameOf(study, call),
                         counted(call.statistics.zeros - exact->statistics.zeros, "zero"));
    }
    const double gain = errors[index] / (inheritedError(call, errors) + 1e-9);
    if (beginsFinite && gain > worstGain && errors[index] > study.rules.tolerance / 2) {
      worst = index;
      worstGain = gain;
    }
  }
  if (worst == kNoCall) return {};
  const Call& call = profile.calls[worst];
  const std::string_view op = canonicalOf(study, call);
  return fmt::format(" {} then {} an error of {} into one of {}.", nameOf(study, call),
                     op == "sub" || op == "rsub" || op == "add" ? "cancels nearly equal numbers, which turns" : "turns",
                     percent(inheritedError(call, errors)), percent(errors[worst]));
}

/// Of an op's calls, the first that overflows or goes wrong; else the first.
CallIndex faultyCallOf(const Study& study, SiteId op, const std::vector<double>& errors) {
  const std::vector<Call>& calls = study.actual->profile.calls;
  CallIndex chosen = kNoCall;
  const auto badness = [&](CallIndex i) {
    return std::pair(calls[i].overflowed > 0, errors[i] > study.rules.tolerance);
  };
  for (CallIndex i = 0; i < calls.size(); ++i) {
    if (calls[i].place.site == op && !calls[i].isEdit() && (chosen == kNoCall || badness(i) > badness(chosen)))
      chosen = i;
  }
  return chosen;
}

/// The first op that spoils the result by itself. One that only tips it over the tolerance comes last.
CallIndex firstToSpoil(const Study& study, const std::vector<SiteId>& part, const Widening& widening) {
  constexpr double kClearly = 1.5;
  const Profile& profile = study.actual->profile;
  const std::vector<double> errors = errorsOf(profile, study.shadow->profile);
  const auto errorWithout = [&](SiteId op) {
    return widening.errorWithout.contains(op) ? widening.errorWithout.at(op) : 0;
  };
  // Where the search ran out of runs, the part may hold ops that are not needed.
  const bool isMinimal = std::ranges::all_of(part, [&](SiteId op) { return widening.errorWithout.contains(op); });
  // Rounding that leaves the result finite is not what made it NaN, if an op after it overflows.
  const bool endsInOverflow = std::ranges::any_of(part, [&](SiteId op) {
    const CallIndex call = faultyCallOf(study, op, errors);
    return call != kNoCall && std::isinf(errorWithout(op)) && profile.calls[call].overflowed > 0;
  });
  const auto spoils = [&](SiteId op, const Call& call) {
    const bool onlyRounds = std::isfinite(errorWithout(op)) && call.flushed == 0;
    return errorWithout(op) > kClearly * study.rules.tolerance && !(endsInOverflow && onlyRounds);
  };
  for (const bool needsOverflow : {!isMinimal, false}) {
    for (const SiteId op : part) {
      const CallIndex call = faultyCallOf(study, op, errors);
      if (call == kNoCall) continue;
      const Call* exact = study.shadow->profile.find(profile.calls[call].key);
      const bool isMask = exact != nullptr && exact->holdsMask();
      if (profile.calls[call].overflowed > 0 && (!isMask || !needsOverflow)) return call;
      if (!needsOverflow && spoils(op, profile.calls[call])) return call;
    }
  }
  return faultyCallOf(study, std::ranges::max(part, {}, errorWithout), errors);
}

/// A hook's edit computes in the dtype that the op before it gives, so widening that op mends the hook.
CallIndex editThatOverflows(const Study& study, CallIndex call) {
  const std::vector<Call>& calls = study.actual->profile.calls;
  for (CallIndex i = call + 1; i < calls.size() && calls[i].isEdit() && calls[call].isFinite(); ++i) {
    const Call* exact = study.shadow->profile.find(calls[i].key);
    if (exact != nullptr && calls[i].statistics.inf > exact->statistics.inf) return i;
  }
  return call;
}

Cause causeOfFailure(const Study& study, const FailureEvent& failure) {
  Finding finding{.kind = "dtype-mismatch",
                  .place = *failure.place,
                  .session = study.session,
                  .path = {failure.place->site},
                  .pathErrors = {1}};
  finding.source = sourceOf(study.sites()[finding.place.site]);
  finding.message = fmt::format("The run fails in this precision, though not in float32: {}.", failure.error.message());
  return {finding};
}

}  // namespace

std::string inTheEnd(const Symptom& symptom) { return fmt::format(" In the end, {}.", symptom.text); }

std::optional<Cause> causeInGradientRange(const Study& study, const std::vector<SiteId>& ops, const Symptom& symptom) {
  const Profile& profile = study.actual->profile;
  const bool isInfinite = symptom.kind == Symptom::Kind::NotFinite;
  // A gradient that ends as zero is blamed on the op that loses all of it, and not on an earlier one that loses some.
  const double enough = symptom.kind == Symptom::Kind::Zero ? 0.99 : study.rules.tolerance;
  CallIndex blamed = kNoCall;
  for (auto i = static_cast<CallIndex>(profile.calls.size()); i-- > 0;) {
    const Flow& flow = profile.calls[i].flow;
    if (!ops.empty() && std::ranges::count(ops, profile.calls[i].place.site) == 0) continue;
    if (flow.overflowed > 0 || (!isInfinite && flow.lost > (blamed == kNoCall ? 0 : profile.calls[blamed].flow.lost)))
      blamed = i;
    if (blamed == i && (flow.overflowed > 0 || flow.lost > enough)) break;
  }
  if (blamed == kNoCall) return std::nullopt;
  const Call& call = profile.calls[blamed];
  const Flow& flow = call.flow;
  if (flow.overflowed == 0 && flow.lost < study.rules.tolerance / 10) return std::nullopt;
  Finding finding = findingAt(study, profile, blamed, Phase::Backward, &symptom);
  const CloseUp closeUp = study.lab->closeUp(study.session, {call.key, call.place.step, Phase::Backward});
  attachValues(finding, closeUp.gradient, closeUp.exactGradient);
  const DType dtype = closeUp.gradient.defined() ? closeUp.gradient.dtype() : DType::Float16;
  const std::string gradient = fmt::format(
      "The gradient that {} {}", flow.isOfLoss ? "the loss hands to" : "comes back from", nameOf(study, call));
  if (flow.overflowed > 0) {
    const Call* exact = study.shadow->profile.find(call.key);
    finding.kind = "gradient-nan";
    finding.message = fmt::format("{} reaches {}, and {} ends at {}, so it becomes infinite.", gradient,
                                  number(std::max(flow.peak, exact != nullptr ? exact->flow.peak : 0)), nameOf(dtype),
                                  number(limitsOf(dtype).largest));
  } else {
    finding.kind = "gradient-underflow";
    finding.message = fmt::format("{} is at most {}, and {} holds nothing between 0 and {}, so {} of it is lost.",
                                  gradient, number(flow.lostPeak), nameOf(dtype),
                                  number(limitsOf(dtype).smallestSubnormal), percent(flow.lost));
  }
  finding.message += inTheEnd(symptom);
  return Cause{finding, blamed};
}

Cause causeAmong(const Study& study, const std::vector<SiteId>& part, const Widening& widening,
                 const Symptom& symptom) {
  const Profile& profile = study.actual->profile;
  const std::optional<FailureEvent>& failure = study.actual->outcome.failure;
  CallIndex blamed = part.empty() ? kNoCall : firstToSpoil(study, part, widening);
  if (failure && (blamed == kNoCall || widening.ops.empty())) return causeOfFailure(study, *failure);
  if (blamed == kNoCall) {
    Finding finding = findingAt(study, profile, kNoCall, Phase::Forward, &symptom);
    finding.kind = "precision-loss";
    finding.message = "The run takes another way than in float32." + inTheEnd(symptom);
    return {finding};
  }
  blamed = editThatOverflows(study, blamed);
  const std::vector<Witness> witnesses = witnessesOf(study, profile.calls[blamed]);
  const auto firstWith = [&](const auto& test) {
    const auto found = std::ranges::find_if(witnesses, test);
    return found != witnesses.end() ? &*found : nullptr;
  };
  const auto conclude = [&](const char* kind, const Witness* witness, const auto& tell) {
    Finding finding = findingAt(study, profile, blamed, Phase::Forward, &symptom);
    finding.kind = kind;
    finding.message =
        witness != nullptr ? tell(*witness) : nameOf(study, profile.calls[blamed]) + " loses too much in 16 bits.";
    finding.message += tellConsequence(study, blamed, symptom) + inTheEnd(symptom);
    if (witness != nullptr) attachValues(finding, witness->values, witness->exact);
    return Cause{finding, blamed};
  };

  // A result may also be infinite because a flushed input divided it.
  const Witness* flushedInput =
      firstWith([](const Witness& w) { return !w.isResult && w.damage.underflowsWidely() && w.damage.flushed > 0; });
  const bool overflows = profile.calls[blamed].overflowed > 0 || flushedInput == nullptr;
  if (const Witness* witness = firstWith([](const Witness& w) { return w.damage.overflowed > 0; });
      witness != nullptr && overflows)
    return conclude("overflow", witness, tellOverflow);
  const bool isNotFinite = symptom.kind == Symptom::Kind::NotFinite;
  const Witness* small = firstWith([&](const Witness& w) {
    return w.damage.underflowsWidely() || (isNotFinite && w.isResult && w.damage.flushed > 0);
  });
  if (symptom.isGradient && (small == nullptr || small->damage.flushed == 0)) {
    if (std::optional<Cause> cause = causeInGradientRange(study, part, symptom)) return *cause;
  }
  if (const Witness* whole = firstWith(losesWholeNumbers); whole != nullptr && !whole->isResult)
    return conclude("precision-loss", whole, tellRounding);
  if (small != nullptr) return conclude("underflow", small, tellUnderflow);
  const char* kind = symptom.kind == Symptom::Kind::Zero ? "gradient-underflow" : "precision-loss";
  const Witness* saturated = firstWith([](const Witness& w) { return w.damage.saturated > 0; });
  if (saturated != nullptr && symptom.kind != Symptom::Kind::Far) return conclude(kind, saturated, tellSaturation);
  const auto moved = [](const Witness& w) {
    return std::abs(w.damage.after - w.damage.before) * (w.isResult ? 0.5 : 1);
  };
  return conclude(kind, witnesses.empty() ? nullptr : &*std::ranges::max_element(witnesses, {}, moved), tellRounding);
}

}  // namespace hookscope::diagnosis
