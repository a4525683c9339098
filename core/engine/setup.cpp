#include "core/engine/setup.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/engine/generator.h"
#include "core/engine/other_session.h"
#include "core/formats/checkpoint.h"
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

void addMentions(const std::string& text, std::vector<std::string>& names) {
  if (text.find("inputs") == std::string::npos) return;
  try {
    for (const NameUse& use : Expression::parseStatements(text).uses({"inputs"})) {
      const auto* name = use.path.empty() ? nullptr : std::get_if<std::string>(use.path.data());
      if (use.name == "inputs" && name != nullptr) names.push_back(*name);
    }
  } catch (const Error&) {
    return;  // It is reported with its place, where the text is parsed to be run.
  }
}

std::vector<std::string> inputsMentionedIn(const Session& session) {
  std::vector<std::string> names;
  for (const HookSpec& hook : session.hooks) std::ranges::copy(inputsMentionedBy(hook), std::back_inserter(names));
  if (session.backward) addMentions(session.backward->loss, names);
  for (const Expectation& expectation : session.expectations) addMentions(expectation.that, names);
  return names;
}

}  // namespace

std::vector<std::string> inputsMentionedBy(const HookSpec& hook) {
  std::vector<std::string> names;
  for (const std::string* text : {&hook.when, &hook.edit, &hook.pauseIf}) addMentions(*text, names);
  return names;
}

Object inputsByName(const Graph& graph, const Batch& batch) {
  Object named = Object::dict();
  for (size_t i = 0; i < batch.inputs.size(); ++i)
    named.add(graph.values[graph.main.inputs[i]].name, Object::of(batch.inputs[i]));
  for (const auto& [name, tensor] : batch.extras) named.add(name, Object::of(tensor));
  return named;
}

std::shared_ptr<const HookRegistry> bindHooks(const Graph& graph, const std::vector<HookSpec>& hooks,
                                              std::shared_ptr<const OtherRun> other) {
  for (const HookSpec& hook : hooks) checkHook(graph, hook);
  return std::make_shared<const HookRegistry>(*graph.sites, hooks, std::move(other));
}

Expression parseOutputExpression(const Graph& graph, const std::string& text) {
  const std::vector<std::string> names{"outputs", "inputs", "call", "step"};
  Expression expression = Expression::parse(text);
  checkNames(expression, names);
  const auto outputs =
      std::ranges::count_if(graph.main.outputs, [&](ValueId id) { return !graph.values[id].isNumber; });
  for (const NameUse& use : expression.uses(names)) {
    if (use.path.empty()) continue;
    const auto* index = std::get_if<int64_t>(use.path.data());
    if (use.name == "outputs" && index != nullptr && (*index >= outputs || *index < -outputs)) {
      throw error("the model has {} output{}, so no outputs[{}]", outputs, outputs == 1 ? "" : "s", *index)
          .over(use.span);
    }
  }
  return expression;
}

Setup::Setup(const Model& model, const Session& session)
    : hooks(bindHooks(model.graph, session.hooks, otherRunOf(model, session))),
      precision(planPrecision(model, session.precision)),
      batches(model, session.inputs, session.train ? session.train->batchSize : 0, inputsMentionedIn(session)),
      firstBatch(batches.at(0)),
      weights(model.weights),
      hasBackward(session.backward.has_value()),
      steps(session.train ? session.train->steps : 0),
      hasMasterWeights(session.precision.policy != Policy::CastAll && session.precision.masterWeights),
      warnings(precision.warnings) {
  if (session.train && !session.backward) fail("training needs a loss");
  if (session.generate) checkGeneration(model, session);
  if (!session.checkpoint.empty()) {
    const std::shared_ptr<const LoadedCheckpoint> checkpoint = loadCheckpoint(model, session.checkpoint);
    weights = checkpoint->weights;
    std::ranges::copy(checkpoint->warnings(), std::back_inserter(warnings));
  }
  if (const std::optional<BackwardSpec>& backward = session.backward) {
    atKey(backward->places, "loss", "loss", [&] { loss = parseOutputExpression(model.graph, backward->loss); });
    for (size_t i = 0; i < backward->keep.size(); ++i) {
      atKey(backward->places, fmt::format("keep.{}", i), "keep", [&] {
        for (SiteMatch& match : matchKept(model.sites(), backward->keep[i])) {
          if (std::ranges::count(kept, match.label, &SiteMatch::label) == 0) kept.push_back(std::move(match));
        }
      });
    }
  }
  for (const Expectation& expectation : session.expectations) {
    atKey(expectation.places, "that", "expect",
          [&] { expectations.push_back(parseOutputExpression(model.graph, expectation.that)); });
  }
}

}  // namespace hookscope::engine
