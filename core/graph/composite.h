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
  void finish(std::vector<ValueId> outputs);

 private:
  Node& node_;
  GraphBuilder& builder_;
  Region body_;
  Operand inputs_;
};

}  // namespace hookscope
