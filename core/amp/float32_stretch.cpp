#include "core/amp/float32_stretch.h"

#include <algorithm>

#include "core/amp/autocast_lists.h"
#include "core/amp/plan.h"

namespace hookscope {
namespace {

struct Stretch {
  CallId openedIn = kNone;
  bool hasComputed = false;
};

bool asksForFloat32(const Graph& graph, const Node& node) {
  if (node.outputs.empty() || node.outputs[0] == kNone) return false;
  if (isExplicitCast(node))
    return node.op->canonical != "type_as" && graph.values[node.outputs[0]].dtype == DType::Float32;
  const Operand* dtype = node.kwargs.find("dtype");
  return dtype != nullptr && dtype->constant == Constant(DType::Float32) &&
         (node.op->canonical == "mean" ||
          autocastListOf(node.op->canonical, false) == AutocastList::Float32UnlessTyped);
}

class StretchFinder {
 public:
  explicit StretchFinder(const Graph& graph)
      : graph_(graph), stretches_(graph.values.size()), isOpen_(graph.calls.size()), inStretch_(graph.nodes.size()) {}

  std::vector<bool> find() {
    forEachStep(graph_, graph_.main, [&](const Step& step) {
      if (step.kind == Step::Kind::Run) {
        visit(step.index);
      } else if (step.kind == Step::Kind::Enter) {
        open_.push_back(step.index);
        isOpen_[step.index] = true;
      } else {
        leave(step.index);
      }
    });
    return std::move(inStretch_);
  }

 private:
  void leave(CallId call) {
    open_.pop_back();
    isOpen_[call] = false;
    // A module that ends on the cast itself means its caller to have float32.
    graph_.calls[call].result.forEachLeaf([&](ValueId value) {
      Stretch& stretch = stretches_[value];
      if (stretch.openedIn == call && !stretch.hasComputed && !open_.empty()) stretch.openedIn = open_.back();
    });
  }

  void visit(NodeId id) {
    const Node& node = graph_.nodes[id];
    if (!node.op) return;
    Stretch joined;
    bool readsOutside = false;
    node.args.forEachLeaf([&](ValueId read) {
      const ValueId value = graph_.origin(read);
      const Stretch& stretch = stretches_[value];
      if (stretch.openedIn != kNone && isOpen_[stretch.openedIn]) {
        joined.openedIn = joined.openedIn == kNone ? stretch.openedIn : std::min(joined.openedIn, stretch.openedIn);
        joined.hasComputed = joined.hasComputed || stretch.hasComputed;
      } else if (isFloat(graph_.values[value].dtype.value_or(DType::Float32))) {
        readsOutside = true;
      }
    });
    if (readsOutside && autocastListOf(node.op->canonical, false) == AutocastList::Low) joined = {};
    inStretch_[id] = joined.openedIn != kNone;

    Stretch result = joined;
    if (isExplicitCast(node)) {
      const bool opens = asksForFloat32(graph_, node) && !joined.hasComputed;
      result = opens ? Stretch{inStretch_[id] ? joined.openedIn : open_.back(), false} : Stretch{};
      // `y.type_as(x)` is the cast back, though x went by the upcast's name.
      if (node.op->canonical == "type_as") inStretch_[id] = false;
    } else if (asksForFloat32(graph_, node) && !inStretch_[id]) {
      result = {open_.back(), true};
    } else {
      result.hasComputed = inStretch_[id] && (joined.hasComputed || !node.op->isView);
    }
    for (const ValueId output : node.outputs) {
      if (output != kNone && isFloat(graph_.values[output].dtype.value_or(DType::Float32))) stretches_[output] = result;
    }
  }

  const Graph& graph_;
  std::vector<Stretch> stretches_;
  std::vector<CallId> open_;
  std::vector<bool> isOpen_;
  std::vector<bool> inStretch_;
};

}  // namespace

std::vector<bool> guessFloat32Stretches(const Graph& graph) { return StretchFinder(graph).find(); }

}  // namespace hookscope
