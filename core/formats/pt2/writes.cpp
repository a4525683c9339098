#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/formats/pt2/aliasing.h"
#include "core/graph/reads.h"
#include "core/ops/create.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/straight_through.h"

namespace hookscope::pt2 {
namespace {

Tensors positionsLike(const Arguments& a) { return {ops::positions(a.input(0).shape())}; }

Tensors writeAtPositions(const Arguments& a) {
  const Tensor base = a.input(0);
  return {ops::reshape(ops::indexPut(ops::reshape(base, {base.count()}), {a.input(1)}, a.input(2)), base.shape())};
}

/// Autograd never learns of a write through a detached view, so the gradient passes as if there had been none.
Tensors hideWrite(const Arguments& a) { return {ops::withGradientOf(a.input(0), a.input(1))}; }

/// Which elements of its base a view covers is found by taking the same view of the base's positions,
/// so that no view op needs an inverse.
class WriteResolver {
 public:
  WriteResolver(GraphBuilder& builder, const AliasFacts& facts)
      : builder_(builder), graph_(builder.graph()), facts_(facts), lastReads_(graph_, graph_.main) {}

  void run() {
    const std::vector<Step> original = std::exchange(graph_.main.steps, {});
    for (int i = 0; i < original.size(); ++i) {
      const Step step = original[i];
      const ValueId source = step.kind == Step::Kind::Run ? firstArgument(graph_.nodes[step.index]) : kNone;
      forEachRead(graph_, step, [&](ValueId& value) { value = current(value); });
      graph_.main.steps.push_back(step);
      if (source == kNone) continue;
      const std::vector<ValueId> outputs = graph_.nodes[step.index].outputs;
      if (facts_.views.contains(step.index)) {
        for (size_t k = 0; k < outputs.size(); ++k) link(outputs[k], {source, step.index, k});
      } else if (writesToMemory(graph_.nodes[step.index])) {
        write(source, outputs[0], i);
      }
    }
    for (ValueId& output : graph_.main.outputs) output = current(output);
  }

 private:
  struct Link {
    ValueId parent = kNone;
    NodeId view = kNone;  ///< None for an in-place op's result, which is its parent.
    size_t output = 0;
  };

  static ValueId firstArgument(const Node& node) {
    const bool has = !node.args.items.empty() && node.args.items[0].isLeaf() && !node.outputs.empty();
    return has && node.outputs[0] != kNone ? node.args.items[0].leaf : kNone;
  }
  /// `detach_` and `unsqueeze_` change only what is known of a tensor.
  static bool writesToMemory(const Node& node) { return node.inPlace && !(node.op && node.op->isView); }

  bool isAlias(const Link& to) const {
    return to.view == kNone || facts_.returnInput.contains(to.view) || graph_.nodes[to.view].op->canonical == "alias";
  }

  bool isDetached(ValueId value) const {
    for (; links_.contains(value); value = links_.at(value).parent) {
      const NodeId view = links_.at(value).view;
      if (view != kNone && (graph_.nodes[view].noGradient || graph_.nodes[view].op->canonical == "detach")) return true;
    }
    return false;
  }

  ValueId current(ValueId value) const {
    const auto found = current_.find(value);
    return found == current_.end() ? value : found->second;
  }

  ValueId rootOf(ValueId value) const {
    while (links_.contains(value)) value = links_.at(value).parent;
    return value;
  }

  void link(ValueId value, Link to) {
    if (value == kNone) return;
    // Chains of in-place results stay one link long.
    if (links_.contains(to.parent) && links_[to.parent].view == kNone) to.parent = links_[to.parent].parent;
    links_[value] = to;
    families_[rootOf(value)].push_back(value);
  }

  void write(ValueId target, ValueId result, int step) {
    const ValueId root = rootOf(target);
    std::vector<ValueId>& family = families_[root];
    std::erase_if(family, [&](ValueId member) { return lastReads_.of(member) <= step; });
    std::vector<ValueId> readLater = family;
    if (lastReads_.of(root) > step) readLater.push_back(root);
    if (readLater.empty()) return;  // The result then stands alone, as the base of its own views.

    std::unordered_map<ValueId, ValueId> fresh{{target, result}};
    const bool isHidden = isDetached(target);
    // An alias covers all of its parent, which is then the result itself.
    while (target != root && isAlias(links_[target])) fresh[target = links_[target].parent] = result;
    if (target != root) {
      fresh[root] = addHidden("write_back", writeAtPositions, {current(root), positionsOf(target), result}, root);
    }
    if (isHidden) fresh[root] = addHidden("hidden_write", hideWrite, {current(root), fresh[root]}, root);
    current_[root] = fresh[root];
    for (const ValueId member : readLater) current_[member] = derive(member, fresh);
    link(result, {target});
  }

  ValueId derive(ValueId value, std::unordered_map<ValueId, ValueId>& fresh) {
    if (fresh.contains(value)) return fresh[value];
    const Link to = links_.at(value);
    const ValueId parent = derive(to.parent, fresh);
    return fresh[value] = to.view == kNone ? parent : replay(to, parent);
  }

  ValueId positionsOf(ValueId value) {
    if (!links_.contains(value)) return addHidden("positions", positionsLike, {current(value)}, kNone);
    const Link to = links_.at(value);
    const ValueId parent = positionsOf(to.parent);
    return isAlias(to) ? parent : replay(to, parent);
  }

  ValueId replay(const Link& to, ValueId source) {
    Node node = graph_.nodes[to.view];
    node.args.items[0].leaf = source;
    const ValueId result = unnamedLike(node.outputs[to.output]);
    std::ranges::fill(node.outputs, kNone);
    node.outputs[to.output] = result;
    graph_.main.steps.push_back(builder_.addNode(std::move(node), {.isHidden = true}));
    return result;
  }

  ValueId addHidden(const std::string& name, Tensors (*run)(const Arguments&), const std::vector<ValueId>& args,
                    ValueId like) {
    const ValueId result = unnamedLike(like);
    graph_.main.steps.push_back(builder_.addNode({.name = name,
                                                  .type = name,
                                                  .op = std::make_shared<const Op>(Op{.canonical = name, .run = run}),
                                                  .args = Operand::listOf(args),
                                                  .outputs = {result}},
                                                 {.isHidden = true}));
    return result;
  }

  ValueId unnamedLike(ValueId like) {
    if (like == kNone) return builder_.addValue({});
    return builder_.addValue({.dtype = graph_.values[like].dtype, .shape = graph_.values[like].shape});
  }

  GraphBuilder& builder_;
  Graph& graph_;
  const AliasFacts& facts_;
  const LastReads lastReads_;
  // These three go by the values that the file has.
  std::unordered_map<ValueId, Link> links_;
  std::unordered_map<ValueId, std::vector<ValueId>> families_;
  std::unordered_map<ValueId, ValueId> current_;
};

}  // namespace

void resolveWrites(GraphBuilder& builder, const AliasFacts& facts) { WriteResolver(builder, facts).run(); }

}  // namespace hookscope::pt2
