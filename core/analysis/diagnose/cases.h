#pragma once

#include "core/analysis/diagnose/lab.h"

namespace hookscope::diagnosis {

/// One run that a session must get right.
struct Case {
  Session session;
  Rules rules;
  int batch = 0;
  /// It is the session itself, but for its rows.
  bool isAsGiven = true;
};

bool hasSteps(const Session& session);

/// One pass for each batch, which is compared with float32 in full. `whole` is the run of a session with steps,
/// from which a loss scaler's scale is taken.
std::vector<Case> singlePassesOf(const Model& model, const Session& session, const Observed* whole);

/// For a session with steps: those up to the first that goes wrong in `whole`. Empty if none does.
std::optional<Case> firstBadStepsOf(const Model& model, const Session& session, const Observed& whole);

}  // namespace hookscope::diagnosis
