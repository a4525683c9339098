#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/amp/plan.h"
#include "core/hooks/registry.h"
#include "core/hooks/site_pattern.h"
#include "core/inputs/batches.h"
#include "core/session/session.h"

namespace hookscope::engine {

/// A session, checked against a model and made ready to run.
struct Setup {
  Setup(const Model& model, const Session& session);

  std::shared_ptr<const HookRegistry> hooks;
  PrecisionPlan precision;
  InputBatches batches;
  Batch firstBatch;
  Weights weights;
  bool hasBackward = false;
  /// How many training steps, or 0.
  int64_t steps = 0;
  bool hasMasterWeights = true;
  std::optional<Expression> loss;
  std::vector<SiteMatch> kept;
  std::vector<Expression> expectations;
  std::vector<std::string> warnings;
};

/// Checks each hook first.
std::shared_ptr<const HookRegistry> bindHooks(const Graph& graph, const std::vector<HookSpec>& hooks,
                                              std::shared_ptr<const OtherRun> other = {});

/// What expressions see as `inputs`.
Object inputsByName(const Graph& graph, const Batch& batch);
/// The names in each `inputs['name']` of a hook's expressions.
std::vector<std::string> inputsMentionedBy(const HookSpec& hook);

/// A loss or an expectation, with its names checked.
Expression parseOutputExpression(const Graph& graph, const std::string& text);

}  // namespace hookscope::engine
