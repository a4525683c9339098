#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/analysis/compare/recorded_run.h"

namespace hookscope::compare {

/// What a value comes to when a hook's edit is made at one site and no other.
struct SweepPoint {
  SiteId site = kNoSite;
  std::string label;
  std::optional<double> value;
  std::string failure;  ///< Why the run gave no value.
  int64_t opsRun = 0;
};

struct Sweep {
  std::string hook;
  std::string value;    ///< The expression.
  double baseline = 0;  ///< With the hook off.
  /// In the other run, if the hook takes tensors from it.
  std::optional<double> other;
  size_t sites = 0;
  /// In the order of the model. Fewer than `sites` while it is under way, and if it was cancelled.
  std::vector<SweepPoint> points;

  /// The point that is furthest from the baseline, or null.
  const SweepPoint* strongest() const;
};

/// `value` is an expression of `outputs`, `inputs` and `grads['name']` that gives one number; if empty, the loss.
/// Each run starts at its site. `onProgress` hears of the baseline and of each point.
Sweep sweepHook(const std::shared_ptr<const Model>& model, const Session& session, const std::string& hook,
                const std::string& value, const Cancellation& cancellation = {},
                const std::function<void(const Sweep&)>& onProgress = {});

}  // namespace hookscope::compare
