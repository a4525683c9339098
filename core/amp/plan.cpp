#include "core/amp/plan.h"

#include <algorithm>
#include <cmath>

#include "core/amp/autocast_lists.h"
#include "core/amp/float32_stretch.h"
#include "core/amp/paddle_policy.h"
#include "core/base/ranges.h"
#include "core/hooks/site_pattern.h"

namespace hookscope {
namespace {

using Rule = NodePrecision::Rule;
using Under = Respelling::Under;

/// `finfo(from)`'s least or greatest as that of `to`, and the dtype itself likewise.
Constant followDType(const Constant& value, DType from, DType to) {
  if (value == Constant(from)) return to;
  const auto* number = std::get_if<double>(&value);
  if (number != nullptr && std::abs(*number) == limitsOf(from).largest)
    return std::copysign(limitsOf(to).largest, *number);
  return value;
}

NodePrecision planAutocast(const Node& node, DType low, bool onCpu) {
  if (node.inPlace || !node.op) return {};
  std::string name = node.op->canonical;
  if (const Operand* mode = node.kwargs.find("mode"); name == "pad" && mode != nullptr) {
    if (mode->constant == Constant(std::string("reflect"))) name = "reflection_pad2d";
    if (mode->constant == Constant(std::string("replicate"))) name = "replication_pad2d";
  }
  const Operand* dtype = node.kwargs.find("dtype");
  switch (autocastListOf(name, onCpu)) {
    case AutocastList::Low:
      return {.rule = Rule::Cast,
              .dtype = low,
              .reason = name + " is on the low-precision list",
              .normWeights = normWeightsOf(node, name)};
    case AutocastList::Float32UnlessTyped:
      if (dtype != nullptr && !dtype->isNone()) return {};
      [[fallthrough]];
    case AutocastList::Float32:
      return {Rule::Cast, DType::Float32, name + " is on the float32 list"};
    case AutocastList::Widest:
      return {Rule::Widest, DType::Float32, name + " takes the widest of its inputs"};
    case AutocastList::Refused:
      return {Rule::Refuse, low, "CUDA autocast refuses " + name + " as unsafe; use the form that takes logits"};
    default:
      return {};
  }
}

class Planner {
 public:
  Planner(const Model& model, const PrecisionSpec& spec)
      : model_(model),
        graph_(model.graph),
        spec_(spec),
        under_(precisionOf(spec)),
        wasTraced_(contains(graph_.knownPrecisions, under_)) {
    plan_.nodes.resize(graph_.nodes.size());
    plan_.storedAs.resize(graph_.values.size());
    if (spec.policy == Policy::CastAll && !wasTraced_) guessedStretches_ = guessFloat32Stretches(graph_);
    if (spec.policy == Policy::Paddle) paddle_.emplace(model, spec);
  }

  PrecisionPlan plan() {
    const std::vector<int> overrides = overrideBySite();
    std::vector<int> openOverrides{-1};
    std::vector<bool> isInner(graph_.nodes.size());
    if (spec_.policy == Policy::CastAll) planStoredValues();
    if (paddle_) {
      paddle_->planStoredValues(plan_.storedAs);
      plan_.warnings = paddle_->warnings();
    }
    forEachStep(graph_, graph_.main, [&](const Step& step) {
      if (step.kind == Step::Kind::Enter) {
        openOverrides.push_back(std::max(openOverrides.back(), overrides[graph_.calls[step.index].site]));
      } else if (step.kind == Step::Kind::Leave) {
        openOverrides.pop_back();
      } else if (const Node& node = graph_.nodes[step.index]; !isInner[step.index]) {
        if (node.kind == Node::Kind::Composite) {
          forEachStep(graph_, node.regions[0], [&](const Step& inner) {
            if (inner.kind == Step::Kind::Run) isInner[inner.index] = true;
          });
        } else if (node.kind != Node::Kind::Plain) {
          return;
        }
        const int chosen = std::max(openOverrides.back(), node.site == kNoSite ? -1 : overrides[node.site]);
        plan_.nodes[step.index] = chosen >= 0 ? planOverride(node, spec_.overrides[chosen]) : planPolicy(step.index);
      }
    });
    warnOfFrozenCasts();
    return std::move(plan_);
  }

 private:
  static Under precisionOf(const PrecisionSpec& spec) {
    if (spec.policy != Policy::CastAll) return Under::Autocast;
    return spec.dtype == DType::BFloat16 ? Under::BFloat16 : Under::Float16;
  }

  /// The last override that names each site or a module above it, or -1.
  std::vector<int> overrideBySite() const {
    const SiteTree& sites = model_.sites();
    std::vector<int> chosen(sites.size(), -1);
    for (int i = 0; i < spec_.overrides.size(); ++i) {
      try {
        for (const SiteMatch& match : matchSites(sites, spec_.overrides[i].at, true)) chosen[opsOf(match)] = i;
      } catch (Error& problem) {
        throw spec_.overrides[i].places.locate(problem.within("precision override"), "at");
      }
    }
    for (SiteId site = 1; site < sites.size(); ++site)
      chosen[site] = std::max(chosen[site], chosen[sites[site].parent]);
    return chosen;
  }

  SiteId opsOf(const SiteMatch& match) const {
    const Site& site = model_.sites()[match.site];
    if (site.role != ValueRole::Computed) {
      throw error("{} is not computed by any op", match.label).withHint("Override the op or module that reads it.");
    }
    // A tensor stands for the op that computes it, and a composite op makes one decision for those inside it.
    const bool isUnderOp = site.kind != SiteKind::Module && model_.sites()[site.parent].kind == SiteKind::Op;
    return isUnderOp ? site.parent : match.site;
  }

  void planStoredValues() {
    for (ValueId id = 0; id < graph_.values.size(); ++id) {
      const Value& value = graph_.values[id];
      const bool isStored = value.role != ValueRole::Computed && value.role != ValueRole::Constant && !value.isNumber;
      if (isStored && value.dtype && elementOf(*value.dtype) == Element::Float) plan_.storedAs[id] = spec_.dtype;
    }
  }

  NodePrecision planOverride(const Node& node, const PrecisionOverride& chosen) {
    node.args.forEachLeaf([&](ValueId value) { plan_.storedAs[graph_.origin(value)].reset(); });
    NodePrecision result{Rule::Cast, chosen.dtype, "the override at " + chosen.at, true};
    const Operand* dtype = node.kwargs.find("dtype");
    const auto* spelt = dtype != nullptr ? std::get_if<DType>(&dtype->constant) : nullptr;
    if (spelt != nullptr && elementOf(*spelt) == Element::Float) result.respellings.emplace_back("dtype", chosen.dtype);
    // A mask that is made in float32 must still fit where the halved model reads it.
    if (spec_.policy == Policy::CastAll) respellLimits(node, result);
    return result;
  }

  NodePrecision planPolicy(NodeId id) const {
    const Node& node = graph_.nodes[id];
    const bool isAutocast = spec_.policy != Policy::None && spec_.policy != Policy::CastAll;
    NodePrecision result;
    if (node.autocast && *node.autocast != DType::Float32) {
      result = planAutocast(node, *node.autocast, node.autocastOnCpu);
    } else if (isAutocast && !node.autocast) {
      result = paddle_ ? paddle_->planNode(node) : planAutocast(node, spec_.dtype, spec_.policy == Policy::TorchCpu);
    } else if (spec_.policy == Policy::CastAll) {
      // What a reader adds, such as a write through a view, only passes on what it is given.
      const bool staysFloat32 =
          node.site == kNoSite || (wasTraced_ ? contains(node.staysFloat32, under_) : guessedStretches_[id]);
      result = {staysFloat32 ? Rule::CastStored : Rule::Cast, spec_.dtype,
                fmt::format("the whole model is in {}", nameOf(spec_.dtype))};
      if (!wasTraced_) respellLimits(node, result);
    }
    result.readsDecoratedWeights = paddle_ && spec_.level == PrecisionSpec::Level::O2;
    for (const Respelling& other : node.respellings) {
      if (other.under != under_ || spec_.policy == Policy::None) continue;
      result.respellings.emplace_back(
          other.argument, isAutocast ? followDType(other.value, DType::BFloat16, spec_.dtype) : other.value);
    }
    return result;
  }

  /// Float32's very largest number can only have come from `finfo(dtype)`.
  void respellLimits(const Node& node, NodePrecision& precision) const {
    if (model_.format.starts_with("ONNX")) return;  // No Python runs again there: the number is what is deployed.
    for (const Operand* group : {&node.args, &node.kwargs}) {
      for (size_t i = 0; i < group->keys.size(); ++i) {
        const Operand& operand = group->items[i];
        Constant value = operand.constant;
        if (const ValueId source = operand.isLeaf() ? graph_.origin(operand.leaf) : kNone;
            source != kNone && graph_.values[source].role == ValueRole::Constant &&
            elementCount(model_.weights.shapeOf(source)) == 1) {
          value = model_.weights.get(source).item();
        }
        const auto* number = std::get_if<double>(&value);
        if (number != nullptr && std::abs(*number) == limitsOf(DType::Float32).largest) {
          precision.respellings.emplace_back(group->keys[i], followDType(value, DType::Float32, spec_.dtype));
        }
      }
    }
  }

  void warnOfFrozenCasts() {
    if (spec_.policy == Policy::None || wasTraced_) return;
    const auto count = std::ranges::count_if(graph_.nodes, [&](const Node& node) {
      const Operand* dtype = node.kwargs.find("dtype");
      return isExplicitCast(node) && dtype != nullptr && dtype->constant == Constant(DType::Float32);
    });
    if (count == 0) return;
    plan_.warnings.push_back(fmt::format(
        "The file has {} cast{} to float32 and was not traced in {}, so it cannot tell which of them follow the "
        "model's dtype, or where the model turns autocast off. They stay float32. hookscope.export records both.",
        count, count == 1 ? "" : "s", spec_.policy == Policy::CastAll ? nameOf(spec_.dtype) : "autocast"));
  }

  const Model& model_;
  const Graph& graph_;
  const PrecisionSpec& spec_;
  Under under_;
  bool wasTraced_;
  std::vector<bool> guessedStretches_;
  std::optional<PaddlePolicy> paddle_;
  PrecisionPlan plan_;
};

}  // namespace

bool isExplicitCast(const Node& node) {
  return node.op && (node.op->canonical == "to" || node.op->canonical == "_to_copy" || node.op->canonical == "type_as");
}

PrecisionPlan planPrecision(const Model& model, const PrecisionSpec& spec) { return Planner(model, spec).plan(); }

}  // namespace hookscope
