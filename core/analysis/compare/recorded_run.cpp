#include "core/analysis/compare/recorded_run.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/analysis/session_variants.h"
#include "core/engine/engine.h"
#include "core/hooks/site_pattern.h"

namespace hookscope::compare {
namespace {

/// Finds what each tensor was computed from, as the tensors arrive in running order.
class Wiring {
 public:
  explicit Wiring(RecordedRun& run) : run_(run), graph_(run.model->graph), latest_(graph_.values.size(), kNone) {
    for (const ValueId input : graph_.main.inputs) inputs_[graph_.values[input].site] = input;
    forEachStep(graph_, graph_.main, [&](const Step& step) {
      if (step.kind == Step::Kind::Leave) calls_[graph_.calls[step.index].site].push_back(&graph_.calls[step.index]);
      if (step.kind != Step::Kind::Run) return;
      const Node& node = graph_.nodes[step.index];
      nodes_[node.site] = &node;
      for (const Region& region : node.regions) {
        for (const ValueId input : region.inputs) owners_[input] = &node;
      }
    });
  }

  void add(const HookEvent& event) {
    const SiteId site = event.place.site;
    const int turn = turns_[site]++;
    const Node* const node = nodes_.contains(site) ? nodes_[site] : nullptr;
    const std::vector<ValueId> values = resultsOf(site, turn);
    std::set<int> readByNode;
    if (node != nullptr) addReadsOf(*node, readByNode);
    for (int i = 0; i < std::ssize(event.captures); ++i) {
      const ValueId value = i < std::ssize(values) ? values[i] : kNone;
      std::set<int> sources = readByNode;
      if (node == nullptr && !inputs_.contains(site)) addSourcesOf(value, sources);
      append({site, event.place.call, turn, i, event.captures[i].handed, {}, {sources.begin(), sources.end()}}, node);
      if (value != kNone) latest_[value] = static_cast<int>(run_.tensors.size()) - 1;
    }
  }

 private:
  static bool lookAlike(const TensorRecord& a, const TensorRecord& b) {
    const auto facts = [](const Statistics& s) { return std::tie(s.nan, s.inf, s.min, s.max, s.mean, s.norm); };
    return a.shape == b.shape && facts(a.statistics) == facts(b.statistics);
  }

  void append(SeenTensor tensor, const Node* node) {
    const auto position = static_cast<int>(run_.tensors.size());
    tensor.origin = position;
    tensor.node = node;
    if (node == nullptr && tensor.sources.size() == 1) {
      const SeenTensor& source = run_.tensors[tensor.sources[0]];
      tensor.node = source.node;
      if (lookAlike(source.value, tensor.value)) tensor.origin = source.origin;
    }
    for (const int source : tensor.sources) run_.tensors[source].readers.push_back(position);
    run_.tensors.push_back(std::move(tensor));
  }

  std::vector<ValueId> resultsOf(SiteId site, int turn) {
    if (inputs_.contains(site)) return {inputs_[site]};
    const std::vector<const ModuleCall*>& calls = calls_[site];
    std::vector<ValueId> values;
    if (!calls.empty()) values = calls[turn % calls.size()]->result.leaves();
    if (nodes_.contains(site)) values = nodes_[site]->outputs;
    std::erase_if(values, [&](ValueId value) { return value == kNone || graph_.values[value].isNumber; });
    return values;
  }

  void addReadsOf(const Node& node, std::set<int>& sources) const {
    for (const Operand* operand : {&node.args, &node.kwargs})
      operand->forEachLeaf([&](ValueId value) { addSourcesOf(value, sources); });
    for (const Region& region : node.regions) {
      for (const ValueId output : region.outputs) {
        if (latest_[output] != kNone) sources.insert(latest_[output]);
      }
    }
  }

  void addSourcesOf(ValueId value, std::set<int>& sources) const {
    if (value == kNone || graph_.values[value].isNumber) return;
    const Value& info = graph_.values[value];
    if (latest_[value] != kNone) {
      sources.insert(latest_[value]);
    } else if (info.boundTo != kNone) {
      addSourcesOf(info.boundTo, sources);
    } else if (const auto owner = owners_.find(value); owner != owners_.end()) {
      addReadsOf(*owner->second, sources);
    } else if (info.producer != kNone) {
      addReadsOf(graph_.nodes[info.producer], sources);
    }
  }

  RecordedRun& run_;
  const Graph& graph_;
  std::vector<int> latest_;  ///< By value, the last tensor that stood for it.
  std::unordered_map<SiteId, ValueId> inputs_;
  std::unordered_map<SiteId, const Node*> nodes_;
  std::unordered_map<SiteId, std::vector<const ModuleCall*>> calls_;
  std::unordered_map<ValueId, const Node*> owners_;  ///< Of the regions' inputs.
  std::unordered_map<SiteId, int> turns_;
};

/// Appends hooks that keep every input and result, and their gradients.
std::set<HookId> addProbes(const Model& model, Session& session) {
  std::vector<std::string> patterns{".", "**", "op:**"};
  for (const ValueId input : model.graph.main.inputs) {
    if (const SiteId site = model.graph.values[input].site; site != kNoSite)
      patterns.push_back(model.sites()[site].label());
  }
  const std::string when = session.train ? fmt::format("step == {}", session.train->steps - 1) : "";
  std::set<HookId> probes;
  for (const std::string& pattern : patterns) {
    if (findSites(model.sites(), pattern).empty()) continue;
    for (const HookKind kind : {HookKind::Forward, HookKind::Gradient}) {
      if (kind == HookKind::Gradient && !session.backward) continue;
      session.hooks.push_back(
          {.name = "compare", .kind = kind, .at = pattern, .when = when, .capture = CaptureMode::Tensor});
      probes.insert(session.hooks.back().id);
    }
  }
  return probes;
}

void addGradients(const std::vector<const HookEvent*>& events, RecordedRun& run) {
  std::map<std::tuple<SiteId, int, std::string>, const TensorRecord*> gradients;
  for (const HookEvent* event : events) {
    for (const Capture& capture : event->captures)
      gradients[{event->place.site, event->place.call, capture.slot}] = &capture.handed;
  }
  for (SeenTensor& tensor : run.tensors) {
    const auto found = gradients.find({tensor.site, tensor.call, fmt::format("grad.{}", tensor.index)});
    if (found != gradients.end()) tensor.gradient = *found->second;
  }
}

}  // namespace

RecordedRun recordRun(const std::shared_ptr<const Model>& model, const Session& session,
                      const Cancellation& cancellation) {
  Session probed = withoutWatching(session);
  const std::set<HookId> probes = addProbes(*model, probed);
  const Trace trace = Engine(model).run(probed, {.control = cancellation.control()});
  if (trace.failure() != nullptr) throw Error(trace.failure()->error);
  if (trace.result() == nullptr) fail("the run was cancelled");

  RecordedRun run{.model = model,
                  .keptGradients = trace.result()->gradients,
                  .hasLoss = session.backward.has_value(),
                  .isTraining = session.train.has_value()};
  if (session.backward)
    run.lossScale = trace.steps().empty() ? session.backward->lossScale : trace.steps().back().scale;
  Wiring wiring(run);
  std::vector<const HookEvent*> gradients;
  std::set<std::pair<HookId, SiteId>> edited;
  for (const HookEvent* event : trace.all().hooks) {
    const Site& site = model->sites()[event->place.site];
    if (!probes.contains(event->hook)) {
      const HookSpec& hook = *std::ranges::find(session.hooks, event->hook, &HookSpec::id);
      if (!hook.edit.empty() && edited.emplace(hook.id, event->place.site).second)
        run.edits.push_back({event->place.site, hook});
    } else if (site.kind == SiteKind::Op && site.plainType.empty()) {
      continue;  // A composite op is compared as a whole.
    } else if (event->kind == HookKind::Forward) {
      wiring.add(*event);
    } else {
      gradients.push_back(event);
    }
  }
  addGradients(gradients, run);
  return run;
}

}  // namespace hookscope::compare
