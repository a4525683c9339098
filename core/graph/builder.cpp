#include "core/graph/builder.h"

#include <algorithm>
#include <unordered_set>

#include "core/graph/bind_calls.h"

namespace hookscope {

ValueId GraphBuilder::addValue(Value value) {
  graph_.values.push_back(std::move(value));
  return static_cast<ValueId>(graph_.values.size() - 1);
}

void GraphBuilder::addAlias(ValueId weight, std::string name) { aliases_[weight].push_back(std::move(name)); }

Step GraphBuilder::addNode(Node node, NodeOrigin origin) {
  const auto id = static_cast<NodeId>(graph_.nodes.size());
  for (const ValueId output : node.outputs) {
    if (output != kNone) graph_.values[output].producer = id;
  }
  graph_.nodes.push_back(std::move(node));
  origins_.push_back(std::move(origin));
  return {Step::Kind::Run, id};
}

void GraphBuilder::declareModule(const std::string& path, const std::string& className) {
  const auto [entry, isNew] = classes_.try_emplace(path, className);
  if (isNew) modulePaths_.push_back(path);
  if (entry->second.empty()) entry->second = className;
}

void GraphBuilder::setSignature(const std::string& key, CallSignature signature) {
  unusedSignatures_[key] = std::move(signature);
}

CallId GraphBuilder::addCall(const CallScope& scope) {
  ModuleCall call;
  if (auto signature = unusedSignatures_.extract(scope.key)) {
    call = {.hasSignature = true,
            .args = std::move(signature.mapped().args),
            .kwargs = std::move(signature.mapped().kwargs),
            .result = std::move(signature.mapped().result)};
  }
  graph_.calls.push_back(std::move(call));
  callPaths_.push_back(scope.path);
  return static_cast<CallId>(graph_.calls.size() - 1);
}

void GraphBuilder::nestCalls() {
  const CallId root = addCall({});
  if (!graph_.calls[root].hasSignature) {
    const std::vector<ValueId>& outputs = graph_.main.outputs;
    graph_.calls[root].args = Operand::listOf(graph_.main.inputs);
    graph_.calls[root].result = outputs.size() == 1 ? Operand::of(outputs[0]) : Operand::listOf(outputs);
  }
  nestRegion(graph_.main, {});
  std::vector<Step>& steps = graph_.main.steps;
  steps.insert(steps.begin(), {Step::Kind::Enter, root});
  steps.push_back({Step::Kind::Leave, root});
  std::vector<std::string> keys;
  keys.reserve(unusedSignatures_.size());
  for (const auto& [key, signature] : unusedSignatures_) keys.push_back(key);
  std::ranges::stable_sort(keys, {}, &std::string::size);  // So that `a@2` comes before `a@10`.
  for (const std::string& key : keys) insertCallWithoutOps(key);
}

void GraphBuilder::nestRegion(Region& region, const std::vector<CallScope>& around) {
  // A call lasts until its last node, even if an exporter has put others in between.
  std::unordered_map<std::string, size_t> lastNode;
  for (size_t i = 0; i < region.steps.size(); ++i) {
    for (const CallScope& scope : origins_[region.steps[i].index].calls) lastNode[scope.key] = i;
  }

  std::vector<Step> steps;
  std::vector<CallScope> open = around;
  std::vector<CallId> openIds;
  for (size_t i = 0; i < region.steps.size(); ++i) {
    const Step step = region.steps[i];
    NodeOrigin& origin = origins_[step.index];
    if (origin.calls.empty()) origin.calls = open;
    for (const CallScope& scope : origin.calls) {
      if (std::ranges::find(open, scope.key, &CallScope::key) != open.end()) continue;
      open.push_back(scope);
      openIds.push_back(addCall(scope));
      steps.push_back({Step::Kind::Enter, openIds.back()});
    }
    steps.push_back(step);
    for (Region& inner : graph_.nodes[step.index].regions) nestRegion(inner, open);
    while (!openIds.empty() && lastNode[open.back().key] <= i) {
      steps.push_back({Step::Kind::Leave, openIds.back()});
      openIds.pop_back();
      open.pop_back();
    }
  }
  region.steps = std::move(steps);
}

// Nothing marks where such a call stood, so it goes to the first place in its parent where its tensors exist,
// after the module's earlier calls.
void GraphBuilder::insertCallWithoutOps(const std::string& key) {
  const CallSignature signature = unusedSignatures_.at(key);
  std::unordered_set<NodeId> awaited;
  for (const Operand* part : {&signature.args, &signature.kwargs, &signature.result}) {
    part->forEachLeaf([&](ValueId value) { awaited.insert(graph_.values[value].producer); });
  }
  awaited.erase(kNone);
  std::string parent;
  for (const std::string& path : callPaths_) {
    if (path.size() > parent.size() && signature.path.starts_with(path + ".")) parent = path;
  }

  std::vector<Step>& steps = graph_.main.steps;
  std::vector<CallId> open;
  auto earlierCalls = std::ranges::count(callPaths_, signature.path);
  for (auto step = steps.begin(); step + 1 != steps.end(); ++step) {
    if (step->kind == Step::Kind::Run) awaited.erase(step->index);
    if (step->kind == Step::Kind::Enter) open.push_back(step->index);
    if (step->kind == Step::Kind::Leave) {
      open.pop_back();
      if (callPaths_[step->index] == signature.path) --earlierCalls;
    }
    if (awaited.empty() && earlierCalls == 0 && callPaths_[open.back()] == parent) {
      const CallId call = addCall({key, signature.path});
      steps.insert(step + 1, {{Step::Kind::Enter, call}, {Step::Kind::Leave, call}});
      return;
    }
  }
}

Graph GraphBuilder::finish() {
  graph_.sites = std::make_shared<const SiteTree>(makeSites());
  bindCalls(graph_);
  return std::move(graph_);
}

}  // namespace hookscope
