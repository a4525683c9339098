#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/graph/builder.h"

namespace hookscope {

/// Gives a node a body of plain ops, named `NODE/INNER`. They read the node's attributes through
/// Arguments::composite().
class CompositeBuilder {
 public:
  /// `node` has its name, arguments and outputs, and is not yet added to `builder`.
  CompositeBuilder(Node& node, std::string canonical, GraphBuilder& builder);

  /// The body's binding of the node's tensor argument, or kNone if it has none of that name.
  ValueId input(std::string_view name) const;
  /// An inner op with one result. An argument that is kNone becomes `None`.
  ValueId add(const std::string& name, const std::string& type, std::function<Tensors(const Arguments&)> run,
              const std::vector<std::pair<std::string, ValueId>>& args);
  /// Plumbing that gets no site, with `count` results.
  std::vector<ValueId> addHidden(std::function<Tensors(const Arguments&)> run, Operand args, size_t count,
                                 Operand kwargs = Operand::dict());
  /// The node's args and kwargs, with the body's bindings as their leaves.
  const Operand& args() const { return inputs_.items[0]; }
  const Operand& kwargs() const { return inputs_.items[1]; }

  /// Adds the ops of one iteration, and gives the next states, then the rows to stack.
  using LoopBody = std::function<std::vector<ValueId>(ValueId iteration, const std::vector<ValueId>& states)>;
  /// Gives the last states, then each kind of row stacked on a new axis 0. For `shortcut`, which may be null, see
  /// Node::op; it reads `kwargs`.
  std::vector<ValueId> addLoop(ValueId tripCount, const std::vector<ValueId>& states, const LoopBody& addBody,
                               std::shared_ptr<const Op> shortcut, Operand kwargs);

  void finish(std::vector<ValueId> outputs);

 private:
  std::vector<ValueId> newValues(size_t count);

  Node& node_;
  GraphBuilder& builder_;
  Region body_;
  Operand inputs_;
};

}  // namespace hookscope
