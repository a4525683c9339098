#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/amp/plan.h"
#include "core/hooks/registry.h"
#include "core/hooks/site_pattern.h"
#include "core/session/session.h"

namespace hookscope::engine {

/// A session, checked against a model and made ready to run.
struct Setup {
  Setup(const Model& model, const Session& session);

  Tensors inputs;
  Weights weights;
  std::shared_ptr<const HookRegistry> hooks;
  PrecisionPlan precision;
  bool hasBackward = false;
  std::optional<Expression> loss;
  std::vector<SiteMatch> kept;
  std::vector<Expression> expectations;
};

/// Checks each hook first.
std::shared_ptr<const HookRegistry> bindHooks(const Graph& graph, const std::vector<HookSpec>& hooks);

/// A loss or an expectation, with its names checked.
Expression parseOutputExpression(const Graph& graph, const std::string& text);

}  // namespace hookscope::engine
