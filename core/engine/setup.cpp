#include "core/engine/setup.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/hooks/check.h"

namespace hookscope::engine {
namespace {

template <class Action>
void atKey(const KeyPlaces& places, const std::string& key, const std::string& context, const Action& action) {
  try {
    action();
  } catch (Error& problem) {
    throw places.locate(problem.within(context), key);
  }
}

}  // namespace

std::shared_ptr<const HookRegistry> bindHooks(const Graph& graph, const std::vector<HookSpec>& hooks) {
  for (const HookSpec& hook : hooks) checkHook(graph, hook);
  return std::make_shared<const HookRegistry>(*graph.sites, hooks);
}

Expression parseOutputExpression(const Graph& graph, const std::string& text) {
  const std::vector<std::string> names{"outputs", "inputs", "call", "step"};
  Expression expression = Expression::parse(text);
  checkNames(expression, names);
  std::vector<std::string> inputs;
  for (const ValueId input : graph.main.inputs) inputs.push_back(graph.values[input].name);
  const auto outputs =
      std::ranges::count_if(graph.main.outputs, [&](ValueId id) { return !graph.values[id].isNumber; });
  for (const NameUse& use : expression.uses(names)) {
    if (use.path.empty()) continue;
    const auto* index = std::get_if<int64_t>(use.path.data());
    if (use.name == "outputs" && index != nullptr && (*index >= outputs || *index < -outputs)) {
      throw error("the model has {} output{}, so no outputs[{}]", outputs, outputs == 1 ? "" : "s", *index)
          .over(use.span);
    }
    const auto* name = std::get_if<std::string>(use.path.data());
    if (use.name == "inputs" && name != nullptr && std::ranges::count(inputs, *name) == 0) {
      throw error("the model has no input \"{}\"", *name).over(use.span).withHint(suggestion(*name, inputs));
    }
  }
  return expression;
}

Setup::Setup(const Model& model, const Session& session)
    : weights(model.weights),
      hooks(bindHooks(model.graph, session.hooks)),
      precision(planPrecision(model, session.precision)),
      hasBackward(session.backward.has_value()) {
  if (const std::optional<BackwardSpec>& backward = session.backward) {
    atKey(backward->places, "loss", "loss", [&] { loss = parseOutputExpression(model.graph, backward->loss); });
    for (const std::string& pattern : backward->keep) {
      atKey(backward->places, "keep", "keep", [&] {
        for (SiteMatch& match : matchKept(model.sites(), pattern)) {
          if (std::ranges::count(kept, match.label, &SiteMatch::label) == 0) kept.push_back(std::move(match));
        }
      });
    }
  }
  for (const Expectation& expectation : session.expectations) {
    atKey(expectation.places, "that", "expect",
          [&] { expectations.push_back(parseOutputExpression(model.graph, expectation.that)); });
  }
  inputs = resolveInputs(model, session.inputs);
}

}  // namespace hookscope::engine
