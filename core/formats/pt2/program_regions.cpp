// The graphs inside a program: branches, loops, and no_grad and autocast blocks.
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/formats/pt2/program.h"

namespace hookscope::pt2 {

std::vector<ValueId> ProgramReader::graphOutputs(const Scope& scope) const {
  std::vector<ValueId> outputs;
  for (const Json& output : scope.graph->at("outputs")) {
    operandIn(scope, output).forEachLeaf([&](ValueId value) { outputs.push_back(value); });
  }
  return outputs;
}

// no_grad and autocast blocks become flags on their nodes, which stand among the others as the user wrote them.
void ProgramReader::inlineWrapper(const Json& json, Scope& scope, Region& region) {
  Scope inner = scope.around(nullptr);
  std::vector<Constant> settings;
  std::vector<ValueId> operands;
  for (const Json& input : json.at("inputs")) {
    const Json& argument = input.at("arg");
    if (argument.contains("as_graph")) {
      inner.graph = &argument.at("as_graph").at("graph");
    } else if (inner.graph == nullptr) {
      settings.push_back(operandIn(scope, argument).constant);
    } else {
      operandIn(scope, argument).forEachLeaf([&](ValueId value) { operands.push_back(value); });
    }
  }
  if (inner.graph == nullptr || settings.empty()) fail("it wraps no graph");
  if (settings.size() < 3) {
    inner.noGradient = settings[0] == Constant(false);
  } else {
    inner.autocastOnCpu = settings[0] == Constant(std::string("cpu"));
    const auto* dtype = std::get_if<DType>(&settings[1]);
    const DType usual = inner.autocastOnCpu ? DType::BFloat16 : DType::Float16;
    inner.autocast = settings[2] == Constant(false) ? DType::Float32 : (dtype != nullptr ? *dtype : usual);
  }
  bindNames(inner.graph->at("inputs"), operands, inner);
  readGraph(inner, region);
  bindNames(json.at("outputs"), graphOutputs(inner), scope);
}

Region ProgramReader::readBranch(const Json& argument, const Scope& outer, const std::vector<ValueId>& operands) {
  Scope inner = outer.around(&argument.at("as_graph").at("graph"));
  Region region;
  for (const ValueId operand : operands) region.inputs.push_back(builder_.addBinding(operand));
  bindNames(inner.graph->at("inputs"), region.inputs, inner);
  readGraph(inner, region);
  region.outputs = graphOutputs(inner);
  return region;
}

void ProgramReader::readCondition(const Json& inputs, const Scope& outer, Node& node) {
  const std::vector<ValueId> operands = operandIn(outer, inputs.at(3).at("arg")).leaves();
  node.kind = Node::Kind::If;
  node.args = Operand::listOf(operands);
  node.args.items.insert(node.args.items.begin(), operandIn(outer, inputs.at(0).at("arg")));
  for (const int branch : {1, 2}) node.regions.push_back(readBranch(inputs.at(branch).at("arg"), outer, operands));
}

// Each iteration tests, and then runs the body or nothing, so that the test's ops stand in the graph once.
void ProgramReader::readWhileLoop(const Json& inputs, const Scope& outer, Node& node) {
  const auto newValues = [&](size_t count) {
    std::vector<ValueId> values(count);
    for (ValueId& value : values) value = builder_.addValue({});
    return values;
  };
  node.kind = Node::Kind::Loop;
  node.args = operandIn(outer, inputs.at(2).at("arg"));
  const std::vector<ValueId> states = newValues(node.args.items.size());
  node.args.items.insert(node.args.items.begin(), {Operand(), Operand::literal(true)});

  std::vector<ValueId> operands = states;
  operandIn(outer, inputs.at(3).at("arg")).forEachLeaf([&](ValueId value) { operands.push_back(value); });
  const auto readPart = [&](int position, size_t results) {
    Scope inner = outer.around(&inputs.at(position).at("arg").at("as_graph").at("graph"));
    bindNames(inner.graph->at("inputs"), operands, inner);
    Region region;
    readGraph(inner, region);
    region.outputs = graphOutputs(inner);
    if (region.outputs.size() != results)
      fail("a part of it computes {} values, not {}", region.outputs.size(), results);
    return region;
  };
  Region iteration = readPart(0, 1);
  Node choice{.kind = Node::Kind::If,
              .name = "body",
              .type = node.type,
              .args = Operand::listOf(iteration.outputs),
              .outputs = newValues(states.size()),
              .regions = {readPart(1, states.size()), Region{.outputs = states}}};
  iteration.inputs = newValues(2);
  iteration.inputs.insert(iteration.inputs.end(), states.begin(), states.end());
  iteration.outputs.insert(iteration.outputs.end(), choice.outputs.begin(), choice.outputs.end());
  iteration.steps.push_back(builder_.addNode(std::move(choice), {.isHidden = true}));
  node.regions = {std::move(iteration)};
}

}  // namespace hookscope::pt2
