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

std::vector<ValueId> CompositeBuilder::newValues(size_t count) {
  std::vector<ValueId> values(count);
  for (ValueId& value : values) value = builder_.addValue({});
  return values;
}

std::vector<ValueId> CompositeBuilder::addHidden(std::function<Tensors(const Arguments&)> run, Operand args,
                                                 size_t count, Operand kwargs) {
  std::vector<ValueId> results = newValues(count);
  body_.steps.push_back(builder_.addNode({.name = node_.name,
                                          .type = node_.type,
                                          .op = std::make_shared<const Op>(Op{.run = std::move(run)}),
                                          .args = std::move(args),
                                          .kwargs = std::move(kwargs),
                                          .outputs = results,
                                          .noGradient = node_.noGradient},
                                         {.isHidden = true}));
  return results;
}

std::vector<ValueId> CompositeBuilder::addLoop(ValueId tripCount, const std::vector<ValueId>& states,
                                               const LoopBody& addBody, std::shared_ptr<const Op> shortcut,
                                               Operand kwargs) {
  const std::vector<ValueId> inputs = newValues(2 + states.size());
  Region around = std::exchange(body_, {.inputs = inputs});
  std::vector<ValueId> outputs = addBody(inputs[0], {inputs.begin() + 2, inputs.end()});
  std::vector<ValueId> results = newValues(outputs.size());
  outputs.insert(outputs.begin(), inputs[1]);
  body_.outputs = std::move(outputs);

  Node loop{.kind = Node::Kind::Loop,
            .name = node_.name,
            .type = node_.type,
            .op = std::move(shortcut),
            .args = Operand::listOf(states),
            .kwargs = std::move(kwargs),
            .outputs = results,
            .regions = {std::exchange(body_, std::move(around))},
            .noGradient = node_.noGradient};
  loop.args.items.insert(loop.args.items.begin(), {Operand::of(tripCount), Operand()});
  body_.steps.push_back(builder_.addNode(std::move(loop), {.isHidden = true}));
  return results;
}

void CompositeBuilder::finish(std::vector<ValueId> outputs) {
  body_.outputs = std::move(outputs);
  node_.regions = {std::move(body_)};
}

}  // namespace hookscope
