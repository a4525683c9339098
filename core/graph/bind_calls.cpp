#include "core/graph/bind_calls.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/graph/reads.h"

namespace hookscope {
namespace {

constexpr const char* kPassedTwice =
    "the call gets this same tensor as two arguments, and the file cannot tell their uses apart";
constexpr const char* kReturnedTwice =
    "the call returns this same tensor twice, and the file cannot tell their readers apart";
constexpr const char* kPassedThrough =
    "the call returns a tensor that it did not compute, and the file cannot tell who reads which";
constexpr const char* kComputedSize = "it is a size, which the file works out from the inputs wherever it is used";

bool isActivation(const Graph& graph, ValueId id) {
  if (graph.values[id].isNumber) return false;
  // A buffer that was written in place is still the buffer.
  while (graph.values[id].producer != kNone) {
    const Node& node = graph.nodes[graph.values[id].producer];
    if (!node.inPlace || node.args.items.empty() || !node.args.items[0].isLeaf()) return true;
    id = node.args.items[0].leaf;
    if (graph.values[id].role == ValueRole::Buffer) return false;
    if (graph.values[id].producer == kNone) return true;
  }
  return graph.values[id].role == ValueRole::Computed || graph.values[id].role == ValueRole::Input;
}

/// The values that a run of steps computes, at any depth.
std::unordered_set<ValueId> computedBy(const Graph& graph, const Region& region, int first, int last) {
  std::unordered_set<ValueId> result;
  const Region part{.steps = {region.steps.begin() + first, region.steps.begin() + last}};
  forEachStep(graph, part, [&](const Step& step) {
    if (step.kind != Step::Kind::Run) return;
    const Node& node = graph.nodes[step.index];
    result.insert(node.outputs.begin(), node.outputs.end());
    for (const Region& inner : node.regions) result.insert(inner.inputs.begin(), inner.inputs.end());
  });
  return result;
}

void inferSignature(Graph& graph, const Region& region, int enter, int leave, const LastReads& lastReads) {
  std::unordered_set<ValueId> known = computedBy(graph, region, enter, leave);
  std::vector<ValueId> args;
  std::vector<ValueId> results;
  for (int i = enter + 1; i < leave; ++i) {
    forEachRead(graph, region.steps[i], [&](ValueId value) {
      if (isActivation(graph, value) && known.insert(value).second) args.push_back(value);
    });
    if (region.steps[i].kind != Step::Kind::Run) continue;
    for (const ValueId output : graph.nodes[region.steps[i].index].outputs) {
      if (lastReads.of(output) > leave && isActivation(graph, output)) results.push_back(output);
    }
  }
  // A result that nobody reads is still what the module gave.
  for (int i = leave - 1; i > enter && results.empty(); --i) {
    if (region.steps[i].kind != Step::Kind::Run) continue;
    const std::vector<ValueId>& outputs = graph.nodes[region.steps[i].index].outputs;
    if (!outputs.empty() && outputs[0] != kNone && isActivation(graph, outputs[0])) results = {outputs[0]};
  }
  ModuleCall& call = graph.calls[region.steps[enter].index];
  call.args = Operand::listOf(args);
  call.result = results.size() == 1 ? Operand::of(results[0]) : Operand::listOf(results);
}

std::vector<std::string> obstaclesAmong(const Graph& graph, const std::vector<ValueId>& leaves,
                                        const char* ifRepeated) {
  std::vector<std::string> obstacles;
  for (const ValueId leaf : leaves) {
    if (graph.values[leaf].isNumber && graph.values[leaf].role != ValueRole::Input) {
      obstacles.emplace_back(kComputedSize);
    } else {
      obstacles.emplace_back(std::ranges::count(leaves, leaf) > 1 ? ifRepeated : "");
    }
  }
  return obstacles;
}

std::vector<ValueId> argumentLeaves(const ModuleCall& call) {
  std::vector<ValueId> leaves = call.args.leaves();
  call.kwargs.forEachLeaf([&](ValueId value) { leaves.push_back(value); });
  return leaves;
}

/// Signatures and obstacles, while every value still has the name that the reader gave it.
void describeCalls(Graph& graph, const Region& region) {
  const LastReads lastReads(graph, region);
  std::vector<int> enters;
  for (int i = 0; i < region.steps.size(); ++i) {
    const Step step = region.steps[i];
    if (step.kind == Step::Kind::Enter) {
      enters.push_back(i);
    } else if (step.kind == Step::Kind::Run) {
      for (const Region& inner : graph.nodes[step.index].regions) describeCalls(graph, inner);
    } else {
      const int enter = enters.back();
      enters.pop_back();
      ModuleCall& call = graph.calls[step.index];
      const bool isRoot = call.site == kRootSite;
      if (!call.hasSignature && !isRoot) inferSignature(graph, region, enter, i, lastReads);
      const std::vector<ValueId> arguments = argumentLeaves(call);
      call.argumentObstacles = obstaclesAmong(graph, arguments, kPassedTwice);
      const std::vector<ValueId> results = call.result.leaves();
      call.resultObstacles.resize(results.size());
      if (isRoot) continue;  // Its result goes straight to the user.
      call.resultObstacles = obstaclesAmong(graph, results, kReturnedTwice);
      const std::unordered_set<ValueId> computed = computedBy(graph, region, enter, i);
      for (size_t k = 0; k < results.size(); ++k) {
        if (computed.contains(results[k])) continue;
        call.resultObstacles[k] = kPassedThrough;
        for (size_t j = 0; j < arguments.size(); ++j) {
          if (arguments[j] == results[k]) call.argumentObstacles[j] = kPassedThrough;
        }
      }
    }
  }
}

class Binder {
 public:
  explicit Binder(Graph& graph) : graph_(graph) {}

  void bind(Region& region) {
    const auto rename = [&](ValueId& value) {
      if (const auto found = names_.find(value); found != names_.end() && !found->second.empty()) {
        value = found->second.back();
      }
    };
    std::vector<std::vector<ValueId>> open;
    for (const Step& step : region.steps) {
      if (step.kind == Step::Kind::Run) {
        Node& node = graph_.nodes[step.index];
        node.args.forEachLeaf(rename);
        node.kwargs.forEachLeaf(rename);
        for (Region& inner : node.regions) bind(inner);
        continue;
      }
      if (step.kind == Step::Kind::Enter) open.push_back(argumentLeaves(graph_.calls[step.index]));
      forEachRead(graph_, step, rename);
      if (step.kind == Step::Kind::Enter) {
        enter(graph_.calls[step.index], open.back());
      } else {
        for (const ValueId original : open.back()) names_[original].pop_back();
        open.pop_back();
      }
    }
    std::ranges::for_each(region.outputs, rename);
  }

 private:
  void enter(ModuleCall& call, const std::vector<ValueId>& originals) {
    const std::vector<ValueId> outer = argumentLeaves(call);
    for (size_t i = 0; i < outer.size(); ++i) {
      call.bindings.push_back(graph_.addBinding(outer[i]));
      names_[originals[i]].push_back(call.bindings.back());
    }
  }

  Graph& graph_;
  /// By the reader's name for a value, its bindings in the open calls, innermost last.
  std::unordered_map<ValueId, std::vector<ValueId>> names_;
};

}  // namespace

void bindCalls(Graph& graph) {
  describeCalls(graph, graph.main);
  Binder(graph).bind(graph.main);
}

}  // namespace hookscope
