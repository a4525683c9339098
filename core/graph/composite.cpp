#include "core/graph/composite.h"

namespace hookscope {

CompositeBuilder::CompositeBuilder(Node& node, std::string canonical, GraphBuilder& builder)
    : node_(node), builder_(builder) {
  node.kind = Node::Kind::Composite;
  node.op = std::make_shared<const Op>(Op{.canonical = std::move(canonical)});
  inputs_ = Operand::list({node.args, node.kwargs}).map([&](ValueId value) { return builder.addBinding(value); });
  body_.inputs = inputs_.leaves();
}

ValueId CompositeBuilder::input(std::string_view name) const {
  for (const Operand& group : inputs_.items) {
    if (const Operand* found = group.find(name); found != nullptr && found->isLeaf()) return found->leaf;
  }
  return kNone;
}

ValueId CompositeBuilder::add(const std::string& name, const std::string& type,
                              std::function<Tensors(const Arguments&)> run,
                              const std::vector<std::pair<std::string, ValueId>>& args) {
  Node inner{.name = node_.name + "/" + name,
             .type = type,
             .op = std::make_shared<const Op>(Op{.canonical = type, .run = std::move(run)}),
             .outputs = {builder_.addValue({})},
             .noGradient = node_.noGradient};
  for (const auto& [key, value] : args) inner.args.add(key, value == kNone ? Operand() : Operand::of(value));
  const ValueId result = inner.outputs[0];
  body_.steps.push_back(builder_.addNode(std::move(inner), {}));
  return result;
}

void CompositeBuilder::finish(std::vector<ValueId> outputs) {
  body_.outputs = std::move(outputs);
  node_.regions = {std::move(body_)};
}

}  // namespace hookscope
