#include "core/hooks/check.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/ranges.h"
#include "core/base/text.h"
#include "core/hooks/registry.h"
#include "core/hooks/site_pattern.h"

namespace hookscope {
namespace {

void checkKwargsFlag(const Expression& expression, const HookSpec& hook) {
  if (hook.withKwargs || (hook.kind != HookKind::Pre && hook.kind != HookKind::Forward)) return;
  for (const NameUse& use : expression.uses(namesInReach(hook))) {
    if (use.name != "kwargs" && (use.name != "other_kwargs" || hook.kind != HookKind::Pre)) continue;
    throw error("it uses {}, but has no with_kwargs", use.name)
        .over(use.span)
        .withHint("Set with_kwargs = true to be handed them.");
  }
}

/// Follows a use's literal subscripts through one call's signature.
void checkAgainstCall(const NameUse& use, const ModuleCall& call) {
  const bool isResult = use.name == "output";
  const Operand* part = isResult ? &call.result : (use.name == "args" ? &call.args : &call.kwargs);
  size_t leaf = use.name == "kwargs" ? call.args.leaves().size() : 0;
  std::string slot = use.name;
  for (const Constant& subscript : use.path) {
    if (part->kind != TreeKind::List && part->kind != TreeKind::Dict) break;
    const auto count = static_cast<int64_t>(part->items.size());
    int64_t position = 0;
    if (const auto* key = std::get_if<std::string>(&subscript)) {
      position = std::ranges::find(part->keys, *key) - part->keys.begin();
      if (position == part->keys.size()) {
        Error problem = error("{} has no '{}'", slot, *key);
        if (!call.hasSignature)
          throw problem.withHint(
              "The file has no signature for it, so all its tensors are args. hookscope.export keeps signatures.");
        throw problem.withHint(part->keys.empty() ? "An argument is a kwarg only if the caller passed it by name."
                                                  : suggestion(*key, part->keys));
      }
    } else if (const auto* index = std::get_if<int64_t>(&subscript)) {
      position = *index < 0 ? *index + count : *index;
      if (position < 0 || position >= count) {
        Error problem = error("{} has {} item{}, so no [{}]", slot, count, count == 1 ? "" : "s", *index);
        if (part == &call.args && !call.kwargs.keys.empty())
          problem.withHint("Its kwargs are " + join(call.kwargs.keys, ", ") + ".");
        throw problem;
      }
    }
    for (int64_t i = 0; i < position; ++i) leaf += part->items[i].leaves().size();
    part = &part->items[position];
    slot += "[" + toString(subscript) + "]";
  }
  if (!use.isAssigned) return;
  if (part->isConstant()) throw bakedInError(slot, part->constant);
  const std::vector<std::string>& obstacles = isResult ? call.resultObstacles : call.argumentObstacles;
  if (part->isLeaf() && !obstacles[leaf].empty()) throw obstacleError(slot, obstacles[leaf]);
}

void checkAgainstCalls(const Graph& graph, const NameUse& use, const std::vector<SiteMatch>& matches,
                       bool isConditional) {
  if (use.name != "args" && use.name != "kwargs" && use.name != "output") return;
  std::unordered_map<SiteId, std::string> labels;
  for (const SiteMatch& match : matches) labels[match.site] = match.label;
  std::optional<Error> first;
  for (const ModuleCall& call : graph.calls) {
    if (!labels.contains(call.site)) continue;
    try {
      checkAgainstCall(use, call);
      if (isConditional) return;  // Its `when` may pick just the calls that fit.
    } catch (Error& problem) {
      if (!first) first = problem.within("at " + labels[call.site]).over(use.span);
    }
  }
  if (first) throw Error(*first);
}

std::vector<SiteMatch> checkSites(const Graph& graph, const HookSpec& hook) {
  std::vector<SiteMatch> matches = matchSites(*graph.sites, hook.at, hook.kind == HookKind::StateDict);
  if (hook.kind == HookKind::Pre && (*graph.sites)[matches[0].site].kind == SiteKind::Value) {
    throw error("{} is a tensor, which has no arguments for a pre hook", matches[0].label)
        .withHint("A forward hook sees it as output.");
  }
  const Site& first = (*graph.sites)[matches[0].site];
  if (hook.kind == HookKind::StateDict && first.kind != SiteKind::Module && first.role == ValueRole::Computed) {
    throw error("{} holds no weights for a state-dict hook", matches[0].label)
        .withHint("Name a module, or a weight as value:NAME.");
  }
  return matches;
}

}  // namespace

Error bakedInError(const std::string& slot, const Constant& value) {
  return error("{} cannot be edited: it was {} at export, and is baked into the file", slot, toString(value))
      .withHint("Export the model again with the value that you want, or pass it as a tensor.");
}

Error obstacleError(const std::string& slot, const std::string& obstacle) {
  return error("{} cannot be edited: {}", slot, obstacle)
      .withHint("Hook the op that reads it instead, or export the model with hookscope.export.");
}

std::vector<std::string> assignableNames(HookKind kind) {
  switch (kind) {
    case HookKind::Pre:
      return {"args", "kwargs"};
    case HookKind::Forward:
      return {"output"};
    case HookKind::Gradient:
      return {"grad"};
    default:
      return {"key", "value"};
  }
}

std::vector<std::string> namesInReach(const HookSpec& hook) {
  std::vector<std::string> names = assignableNames(hook.kind);
  if (hook.kind == HookKind::Forward) names.insert(names.end(), {"args", "kwargs"});
  if (!hook.withKwargs) std::erase(names, "kwargs");
  names.insert(names.end(), {"inputs", "call", "step"});
  if (hook.kind != HookKind::StateDict) names.emplace_back("other");
  if (hook.kind == HookKind::Pre && hook.withKwargs) names.emplace_back("other_kwargs");
  return names;
}

void checkNames(const Expression& expression, const std::vector<std::string>& provided,
                const std::vector<std::string>& assignable) {
  for (const NameUse& use : expression.uses(provided)) {
    if (!contains(provided, use.name)) {
      throw error("there is no \"{}\" here", use.name).over(use.span).withHint(suggestion(use.name, provided));
    }
    if (use.isAssigned && !contains(assignable, use.name)) {
      throw error("{} can be read here, but not assigned", use.name)
          .over(use.span)
          .withHint(assignable.empty() ? "" : "This kind of hook assigns " + join(assignable, " or ") + ".");
    }
  }
}

void checkHook(const Graph& graph, const HookSpec& hook) {
  const CompiledHook compiled(hook);
  std::string key = "at";
  try {
    const std::vector<SiteMatch> matches = checkSites(graph, hook);
    const std::vector<std::string> names = namesInReach(hook);
    for (const auto& [name, expression] : {std::pair{"when", &compiled.when}, std::pair{"edit", &compiled.edit},
                                           std::pair{"pause_if", &compiled.pauseIf}}) {
      if (!*expression) continue;
      key = name;
      checkKwargsFlag(**expression, hook);
      checkNames(**expression, names, assignableNames(hook.kind));
      for (const NameUse& use : (*expression)->uses(names))
        checkAgainstCalls(graph, use, matches, compiled.when.has_value());
    }
  } catch (Error& problem) {
    throw compiled.blame(problem, key);
  }
}

SiteSignature signatureOf(const Graph& graph, SiteId site) {
  if (const auto call = std::ranges::find(graph.calls, site, &ModuleCall::site); call != graph.calls.end()) {
    return {call->args, call->kwargs, call->result, call->hasSignature};
  }
  if (const auto node = std::ranges::find(graph.nodes, site, &Node::site); node != graph.nodes.end()) {
    std::vector<ValueId> outputs = node->outputs;
    std::erase(outputs, kNone);
    return {node->args, node->kwargs, outputs.size() == 1 ? Operand::of(outputs[0]) : Operand::listOf(outputs)};
  }
  const auto value = std::ranges::find(graph.values, site, &Value::site);
  if (value == graph.values.end()) return {};
  return {.output = Operand::of(static_cast<ValueId>(value - graph.values.begin()))};
}

}  // namespace hookscope
