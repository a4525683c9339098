#pragma once

#include "core/analysis/diagnose/search.h"

/// From a symptom back to its cause, in plain words. These findings have no fix yet.
namespace hookscope::diagnosis {

/// A finding, and the call that it blames in the study's profile.
struct Cause {
  Finding finding;
  CallIndex call = kNoCall;
};

/// For a study in which only `part` of a widening is left out: the op of that part at which the fault starts.
Cause causeAmong(const Study& study, const std::vector<SiteId>& part, const Widening& widening, const Symptom& symptom);
/// The first of these ops, or of all if there are none, whose gradient does not fit its dtype.
std::optional<Cause> causeInGradientRange(const Study& study, const std::vector<SiteId>& ops, const Symptom& symptom);

/// For a symptom that the study's float32 run has; the call is one of that run.
Cause causeInFloat32(const Study& study, const Symptom& symptom);
/// Where a result that is not finite gets its first such value.
CallIndex originOfNonFinite(const Graph& graph, const Profile& profile, CallIndex call);
Cause causeOfBadGradient(const Study& study, const Symptom& symptom);
Cause causeOfZeroGradient(const Study& study, const Symptom& symptom);

/// ` In the end, output 0 has 3 NaN among its 12 values.`
std::string inTheEnd(const Symptom& symptom);

}  // namespace hookscope::diagnosis
