#pragma once

#include "core/analysis/diagnose/causes.h"

/// Fixes other than overrides. They are only proposals until a run has tried them.
namespace hookscope::diagnosis {

/// For a call of the study's own run that reads a constant too large for its dtype: a hook that shrinks it.
std::optional<Fix> clampOfConstant(const Study& study, CallIndex call);
/// Loss scales that would bring the float32 run's gradients into float16's range, the likeliest first.
std::vector<Fix> lossScalesFor(const Study& study);
/// For a session whose policy uses float16.
std::optional<Fix> switchToBFloat16(const Study& study);
/// For a fault that float32 has too: hooks that keep the blamed op away from the values that it cannot take.
std::vector<Fix> guardsFor(const Study& study, const Cause& cause);

/// All of `more` added to `fix`, but for its summary.
void merge(Fix& fix, const Fix& more);

}  // namespace hookscope::diagnosis
