#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/analysis/finding.h"
#include "core/graph/model.h"
#include "core/trace/trace.h"

namespace hookscope {

struct DiagnoseOptions {
  /// The session's own run is watched, as the window needs it.
  bool watch = false;
  /// Told what is being done and about how far along that is, from 0 to 1, on the calling thread.
  std::function<void(const std::string& stage, double fraction)> progress;
  std::stop_token stop;
};

struct DiagnosedRun {
  Diagnosis diagnosis;
  /// The session as it is; with `[diagnose] batch_size`, its first faulty batch. It has failed only if a finding says
  /// why.
  Trace trace;
};

/// Finds where the session's results go wrong, and fixes that mend them. It runs the model many times, on the
/// calling thread. Empty if it was stopped. A session that cannot run is an Error.
std::optional<DiagnosedRun> diagnose(const std::shared_ptr<const Model>& model, const Session& session,
                                     const DiagnoseOptions& options = {});

/// Judges a session by a diagnosis's rules, on all its batches, beside the same session in float32.
/// A session that cannot run, or is stopped, does not pass.
Verdict checkAgainstFloat32(const std::shared_ptr<const Model>& model, const Session& session,
                            const std::stop_token& stop = {});

/// The single passes that stand for a session: one for each batch of `[diagnose] batch_size`, or else its first step.
std::vector<Session> batchesOf(const Model& model, const Session& session);
/// The same session with every op in float32, whatever the model's own dtypes.
Session float32Shadow(Session session);

}  // namespace hookscope
