#include "core/formats/pt2/program.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/json_text.h"
#include "core/formats/pt2/attention.h"
#include "core/formats/pt2/recurrent.h"
#include "core/formats/pt2/target.h"

namespace hookscope::pt2 {
namespace {

constexpr int kPositional = 1;

/// Export leaves the module out for nodes in a branch. One that is a whole layer is known by its weight.
std::vector<CallScope> layerOwningWeightOf(const Node& node, const Graph& graph) {
  constexpr std::string_view kLayers[] = {"linear",    "conv1d",     "conv2d",    "conv3d",
                                          "embedding", "layer_norm", "group_norm"};
  constexpr std::string_view kWeight = ".weight";
  const Operand* weight = node.args.find("weight");
  if (!node.op || std::ranges::count(kLayers, node.op->canonical) == 0 || weight == nullptr || !weight->isLeaf())
    return {};
  const Value& value = graph.values[graph.origin(weight->leaf)];
  if (value.role != ValueRole::Parameter || !value.name.ends_with(kWeight)) return {};
  const std::string path = value.name.substr(0, value.name.size() - kWeight.size());
  return {{fmt::format("{}#{}", path, graph.nodes.size()), path}};
}

bool isRowMajor(const Ints& sizes, const Ints& strides) {
  uint64_t expected = 1;
  for (size_t axis = std::min(sizes.size(), strides.size()); axis-- > 0;) {
    if (sizes[axis] < 0 || strides[axis] < 0) return true;
    if (sizes[axis] != 1 && strides[axis] != expected) return false;
    expected *= sizes[axis];
  }
  return true;
}

bool isTrue(const Operand* operand) { return operand != nullptr && operand->constant == Constant(true); }

bool runsInTrainMode(const Node& node) {
  const std::string& type = node.type;
  if (type.find("instance_norm") != std::string::npos || type.find("no_stats") != std::string::npos) return false;
  const Operand* rate = node.kwargs.find("p");
  if (rate != nullptr && rate->constant == Constant(0.0)) return false;
  const Operand* attentionRate = node.kwargs.find("dropout_p");
  return isTrue(node.kwargs.find("train")) || isTrue(node.kwargs.find("training")) ||
         (attentionRate != nullptr && attentionRate->constant != Constant(0.0));
}

}  // namespace

ProgramReader::ProgramReader(const Json& program, GraphBuilder& builder)
    : program_(program), builder_(builder), main_{.graph = &program.at("graph_module").at("graph")} {}

ValueId ProgramReader::defineInput(const std::string& nameInGraph, const std::string& name, ValueRole role) {
  const ValueId id = define(main_, nameInGraph);
  builder_.graph().values[id].name = name;
  builder_.graph().values[id].role = role;
  return id;
}

ValueId ProgramReader::valueNamed(const std::string& nameInGraph) const {
  const auto found = main_.names.find(nameInGraph);
  return found == main_.names.end() ? kNone : found->second;
}

Operand ProgramReader::operandIn(const Scope& scope, const Json& argument) const {
  return operandOf(argument, [&](const std::string& name) {
    const auto found = scope.names.find(name);
    if (found == scope.names.end()) fail("\"{}\" is read before anything computes it", name);
    return found->second;
  });
}

ValueId ProgramReader::define(Scope& scope, const std::string& name) {
  Value value{.name = name};
  const Json& meta = memberOrEmpty(scope.graph->at("tensor_values"), name.c_str());
  value.isNumber = meta.empty();
  if (!value.isNumber) {
    value.dtype = dtypeOf(meta.at("dtype"));
    value.shape = dimensionsOf(meta.at("sizes"), memberOrEmpty(program_, "range_constraints"));
  } else {
    const auto isAmong = [&](const char* kind) { return memberOrEmpty(*scope.graph, kind).contains(name); };
    const DType numeric = isAmong("sym_float_values") ? DType::Float64 : DType::Int64;
    value.dtype = isAmong("sym_bool_values") ? DType::Bool : numeric;
    value.shape.emplace();
  }
  const ValueId id = scope.names[name] = builder_.addValue(std::move(value));
  if (!meta.empty() && !isRowMajor(exportedSizes(meta.at("sizes")), exportedSizes(meta.at("strides"))))
    strided_.insert(id);
  return id;
}

void ProgramReader::readNodes() { readGraph(main_, builder_.graph().main); }

void ProgramReader::readGraph(Scope& scope, Region& region) {
  int position = 0;
  for (const Json& node : scope.graph->at("nodes")) {
    try {
      readNode(node, scope, region);
    } catch (const Json::exception& problem) {
      fail("node {} is malformed: {}", position, jsonFault(problem));
    } catch (Error& problem) {
      throw problem.within(fmt::format("node {} ({})", position, node.value("target", "")));
    }
    ++position;
  }
}

void ProgramReader::readNode(const Json& json, Scope& scope, Region& region) {
  const Target target(json.at("target").get_ref<const std::string&>());
  if (target.isAssertion()) return;
  if (target.space == "higher_order" && target.name.starts_with("wrap_with_")) {
    inlineWrapper(json, scope, region);
    return;
  }

  if (target.type == "higher_order._export_tracepoint") {
    readTracepoint(json, scope);
    return;
  }

  Node node{.type = target.type,
            .noGradient = scope.noGradient,
            .autocast = scope.autocast,
            .autocastOnCpu = scope.autocastOnCpu};
  NodeOrigin origin = readOrigin(json);
  origin.plainType = lowerCase(target.name);
  if (target.type == "higher_order.cond") {
    readCondition(json.at("inputs"), scope, node);
  } else if (target.type == "higher_order.while_loop") {
    readWhileLoop(json.at("inputs"), scope, node);
  } else {
    readArguments(json, scope, node);
    findOp(target, node);
    restoreGradientStops(memberOrEmpty(json, "metadata").value("torch_fn", ""), node);
    if (origin.calls.empty() && &scope != &main_) origin.calls = layerOwningWeightOf(node, builder_.graph());
  }
  readOutputs(json, scope, node);

  const std::vector<Value>& values = builder_.graph().values;
  const auto named = std::ranges::find_if(node.outputs, [](ValueId output) { return output != kNone; });
  node.name = named != node.outputs.end() ? values[*named].name
                                          : fmt::format("{}_{}", target.name, unnamedCounts_[target.name]++);
  // Export moves arithmetic on sizes to the front, away from its module, so it must not begin a call.
  if (named != node.outputs.end() && values[*named].isNumber && node.outputs.size() == 1) origin.calls.clear();
  isTraining_ = isTraining_ || runsInTrainMode(node);
  if (target.type == "aten.scaled_dot_product_attention.default") expandAttention(node, builder_);
  expandIfRecurrent(node, builder_);

  const Step step = builder_.addNode(std::move(node), std::move(origin));
  noteAliasing(builder_.graph().nodes[step.index], step.index);
  region.steps.push_back(step);
}

void ProgramReader::readArguments(const Json& json, const Scope& scope, Node& node) const {
  const std::vector<Value>& values = builder_.graph().values;
  for (const Json& input : json.at("inputs")) {
    const auto name = input.at("name").get<std::string>();
    Operand operand = operandIn(scope, input.at("arg"));
    bool holdsTensor = false;
    operand.forEachLeaf([&](ValueId value) { holdsTensor = holdsTensor || !values[value].isNumber; });
    const bool isOperand = name == "self" || name == "other" || name == "exponent";
    const bool isPositional = memberOrEmpty(input, "kind").empty() || input.at("kind") == kPositional;
    (isPositional && (holdsTensor || isOperand) ? node.args : node.kwargs).add(name, std::move(operand));
  }
  if (node.type.starts_with("aten.as_strided")) {
    // Its strides refer to PyTorch's memory, in which the axes may lie in another order than here.
    const auto self = json.at("inputs").at(0).at("arg").at("as_tensor").at("name").get<std::string>();
    const Json& meta = scope.graph->at("tensor_values").at(self);
    Operand layout = Operand::list();
    for (const Json& part : {meta.at("sizes"), meta.at("strides"), Json::array({meta.at("storage_offset")})}) {
      for (const int64_t number : exportedSizes(part)) layout.items.push_back(Operand::literal(number));
    }
    node.kwargs.add("exported_layout", std::move(layout));
  }
}

void ProgramReader::readOutputs(const Json& json, Scope& scope, Node& node) {
  for (const Json& output : json.at("outputs")) {
    const Operand defined = operandOf(output, [&](const std::string& name) { return define(scope, name); });
    if (defined.isConstant()) node.outputs.push_back(kNone);
    defined.forEachLeaf([&](ValueId value) { node.outputs.push_back(value); });
  }
}

void ProgramReader::bindNames(const Json& arguments, const std::vector<ValueId>& values, Scope& scope) {
  size_t next = 0;
  for (const Json& argument : arguments) {
    operandOf(argument, [&](const std::string& name) {
      if (next == values.size()) fail("nothing is handed over for \"{}\"", name);
      return scope.names[name] = values[next++];
    });
  }
}

void ProgramReader::noteAliasing(const Node& node, NodeId id) {
  if (!node.op || node.inPlace || node.outputs.empty() || node.outputs[0] == kNone || node.args.items.empty() ||
      !node.args.items[0].isLeaf()) {
    return;
  }
  const ValueId source = node.args.items[0].leaf;
  const ValueId result = node.outputs[0];
  const std::vector<Value>& values = builder_.graph().values;
  const std::string& name = node.op->canonical;
  const bool isIdleDropout = name.ends_with("dropout") && !name.starts_with("native") && !runsInTrainMode(node);
  if ((!node.op->isView && !isIdleDropout) || values[source].dtype != values[result].dtype) return;

  const bool returnsInput = isIdleDropout || name == "to" || name == "type_as" || name == "contiguous" ||
                            (name == "flatten" && declaredShape(values[source]) == declaredShape(values[result]));
  const bool mayCopy = returnsInput || name.starts_with("reshape") || name == "flatten" || name == "ravel";
  if (mayCopy && (isTrue(node.kwargs.find("copy")) || (strided_.contains(source) && !strided_.contains(result))))
    return;
  aliasFacts_.views.insert(id);
  if (returnsInput) aliasFacts_.returnInput.insert(id);
}

}  // namespace hookscope::pt2
