#include "core/handover/report/evidence.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <set>

#include "core/amp/plan.h"
#include "core/analysis/session_variants.h"
#include "core/engine/engine.h"

namespace hookscope::report {
namespace {

constexpr size_t kMostOpsBefore = 3;
constexpr size_t kMostOpsAfter = 5;

void observe(const std::shared_ptr<const Model>& model, const Session& session, RunObserver& observer,
             const std::shared_ptr<RunControl>& control, const std::stop_token& stop) {
  const std::stop_callback cancel(stop, [&] { control->cancel(); });
  Engine(model).run(withoutWatching(session), {.control = control, .observer = &observer}, [](const EventPtr&) {});
}

class RangeMeter : public RunObserver {
 public:
  explicit RangeMeter(const Graph& graph) : graph_(graph) {}

  void computed(const OpComputed& op) override {
    if (op.place.site == kNoSite || op.results.empty()) return;
    const Tensor& result = op.results.front();
    if (!result.defined() || result.isNumber() || !isFloat(result.dtype())) return;
    const Node& node = graph_.nodes[op.node];
    if (node.op->isView && !isExplicitCast(node)) return;
    const auto [known, isNew] = places_.emplace(op.place.site, ranges.size());
    if (isNew) ranges.push_back({op.place.site, result.dtype()});
    OpRange& range = ranges[known->second];
    const Statistics statistics = statisticsOf(result);
    range.largest = std::max(range.largest, statistics.absMax());
    range.nan += statistics.nan;
    range.inf += statistics.inf;
  }

  std::vector<OpRange> ranges;

 private:
  const Graph& graph_;
  std::map<SiteId, size_t> places_;
};

/// The composite op that holds the site, or else the site.
SiteId wholeOp(const Graph& graph, SiteId site) {
  const SiteId parent = (*graph.sites)[site].parent;
  const auto holder = std::ranges::find(graph.nodes, parent, &Node::site);
  return parent != kNoSite && holder != graph.nodes.end() && holder->kind == Node::Kind::Composite ? parent : site;
}

/// The nearest first.
std::set<SiteId> opsFeeding(const Graph& graph, SiteId site) {
  std::set<SiteId> feeding;
  const auto start = std::ranges::find(graph.nodes, site, &Node::site);
  if (start == graph.nodes.end()) return feeding;
  for (std::deque<const Node*> pending{&*start}; !pending.empty(); pending.pop_front()) {
    for (const ValueId read : pending.front()->args.leaves()) {
      const Value& value = graph.values[graph.origin(read)];
      if (value.producer == kNone || value.isNumber || !isFloat(value.dtype.value_or(DType::Float32))) continue;
      const Node& producer = graph.nodes[value.producer];
      if (feeding.size() < kMostOpsBefore && producer.site != kNoSite && feeding.insert(producer.site).second)
        pending.push_back(&producer);
    }
  }
  return feeding;
}

/// In a loop, it keeps the last calls before the faulty one and the first after it. Then it ends the run.
class Collector : public RunObserver {
 public:
  Collector(const Graph& graph, const Finding& finding, RunControl& control)
      : graph_(graph),
        place_(finding.place),
        cause_(wholeOp(graph, place_.site)),
        before_(opsFeeding(graph, cause_)),
        control_(control) {
    // A gradient's path leads back through the ops that feed this one.
    for (const SiteId site : place_.phase == Phase::Forward ? finding.path : std::vector<SiteId>()) {
      if (after_.size() < kMostOpsAfter && wholeOp(graph, site) != cause_) after_.insert(wholeOp(graph, site));
    }
  }

  void computed(const OpComputed& op) override {
    const SiteId site = op.place.site;
    isReached_ = isReached_ || (site == place_.site && op.place.call == place_.call);
    if (around.cause) {
      if (after_.erase(site) > 0) keep(op);
    } else if (isReached_ && site == cause_) {
      around.cause = around.ops.size();
      keep(op);
    } else if (before_.contains(site)) {
      std::erase_if(around.ops, [site](const ComputedOp& earlier) { return earlier.node->site == site; });
      keep(op);
    }
    if (around.cause && after_.empty()) control_.cancel();
  }

  Neighbourhood around;

 private:
  void keep(const OpComputed& op) {
    const auto offTape = [](const Object& object) { return object.map(std::mem_fn(&Tensor::detached)); };
    around.ops.push_back({&graph_.nodes[op.node], offTape(op.args), offTape(op.kwargs), offTape(op.castArgs),
                          offTape(op.castKwargs), offTape(Object::listOf(op.results)).leaves()});
  }

  const Graph& graph_;
  Place place_;
  SiteId cause_;
  std::set<SiteId> before_;
  std::set<SiteId> after_;
  RunControl& control_;
  bool isReached_ = false;
};

}  // namespace

std::vector<OpRange> measureRanges(const std::shared_ptr<const Model>& model, const Session& session,
                                   const std::stop_token& stop) {
  RangeMeter meter(model->graph);
  observe(model, session, meter, std::make_shared<RunControl>(), stop);
  return std::move(meter.ranges);
}

Neighbourhood collectOpsAround(const std::shared_ptr<const Model>& model, const Session& session,
                               const Finding& finding, const std::stop_token& stop) {
  const auto control = std::make_shared<RunControl>();
  Collector collector(model->graph, finding, *control);
  observe(model, session, collector, control, stop);
  return std::move(collector.around);
}

}  // namespace hookscope::report
