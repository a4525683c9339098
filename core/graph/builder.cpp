#include "core/graph/builder.h"

#include <algorithm>
#include <list>
#include <optional>

#include "core/graph/bind_calls.h"

namespace hookscope {
namespace {

/// The main region's steps, among which calls without ops find their places without a walk from the start.
class StepList {
 public:
  struct Entry {
    Step step;
    size_t position = 0;  ///< Among the steps of the file; an inserted one has that of the step before it.
    CallId open = kNone;  ///< The innermost call after the step.
  };
  using Place = std::list<Entry>::iterator;

  StepList(const Graph& graph, const std::vector<std::string>& callPaths) : graph_(graph), paths_(callPaths) {
    std::vector<CallId> open{kNone};
    for (const Step& step : graph.main.steps) {
      if (step.kind == Step::Kind::Enter) open.push_back(step.index);
      if (step.kind == Step::Kind::Leave) open.pop_back();
      places_.push_back(add(entries_.end(), {step, places_.size(), open.back()}));
    }
  }

  /// Nothing marks where such a call stood, so it goes to the first place in its parent where its tensors exist,
  /// after the module's earlier calls. Gives the step before it.
  std::optional<Place> placeFor(const CallSignature& signature) {
    const std::string parent = parentOf(signature.path);
    size_t start = firstEnters_.at(parent);
    bool isComputed = true;
    for (const Operand* part : {&signature.args, &signature.kwargs, &signature.result}) {
      part->forEachLeaf([&](ValueId value) {
        const NodeId producer = graph_.values[value].producer;
        if (runs_.contains(producer)) start = std::max(start, runs_.at(producer));
        isComputed = isComputed && (producer == kNone || runs_.contains(producer));
      });
    }
    if (!isComputed) return std::nullopt;
    const auto earlier = lastLeaves_.find(signature.path);
    const bool followsEarlier = earlier != lastLeaves_.end() && earlier->second->position >= start;
    for (auto place = followsEarlier ? earlier->second : places_[start]; place->open != kNone; ++place) {
      if (paths_[place->open] == parent) return place;
    }
    return std::nullopt;
  }

  void insertCall(Place before, CallId call) {
    const auto next = std::next(before);
    add(next, {{Step::Kind::Enter, call}, before->position, call});
    add(next, {{Step::Kind::Leave, call}, before->position, before->open});
  }

  std::vector<Step> all() const {
    std::vector<Step> steps;
    steps.reserve(entries_.size());
    for (const Entry& entry : entries_) steps.push_back(entry.step);
    return steps;
  }

 private:
  Place add(Place next, const Entry& entry) {
    const auto place = entries_.insert(next, entry);
    const Step step = entry.step;
    if (step.kind == Step::Kind::Run) runs_[step.index] = entry.position;
    if (step.kind == Step::Kind::Enter) firstEnters_.try_emplace(paths_[step.index], entry.position);
    if (step.kind == Step::Kind::Leave) lastLeaves_[paths_[step.index]] = place;
    return place;
  }

  /// The innermost module around it that is called.
  std::string parentOf(std::string path) const {
    do {
      const size_t dot = path.rfind('.');
      path.resize(dot == std::string::npos ? 0 : dot);
    } while (!firstEnters_.contains(path));
    return path;
  }

  const Graph& graph_;
  const std::vector<std::string>& paths_;
  std::list<Entry> entries_;
  std::vector<Place> places_;
  std::unordered_map<NodeId, size_t> runs_;
  std::unordered_map<std::string, size_t> firstEnters_;
  std::unordered_map<std::string, Place> lastLeaves_;
};

}  // namespace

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
  if (!unusedSignatures_.empty()) insertCallsWithoutOps();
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

void GraphBuilder::insertCallsWithoutOps() {
  std::vector<std::string> keys;
  keys.reserve(unusedSignatures_.size());
  for (const auto& [key, signature] : unusedSignatures_) keys.push_back(key);
  std::ranges::stable_sort(keys, {}, &std::string::size);  // So that `a@2` comes before `a@10`.

  StepList steps(graph_, callPaths_);
  for (const std::string& key : keys) {
    const CallSignature& signature = unusedSignatures_.at(key);
    if (const auto place = steps.placeFor(signature)) steps.insertCall(*place, addCall({key, signature.path}));
  }
  graph_.main.steps = steps.all();
}

Graph GraphBuilder::finish() {
  graph_.sites = std::make_shared<const SiteTree>(makeSites());
  bindCalls(graph_);
  return std::move(graph_);
}

}  // namespace hookscope
