#include "core/formats/pt2/program.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/pt2/aten.h"
#include "core/formats/pt2/attention.h"
#include "core/formats/pt2/recurrent.h"

namespace hookscope::pt2 {
namespace {

constexpr int kPositional = 1;

/// `torch.ops.aten.add_.Tensor`, taken apart.
struct Target {
  std::string type;
  std::string space;
  std::string name;
  std::string overload;

  explicit Target(std::string_view text) {
    constexpr std::string_view kOps = "torch.ops.";
    const bool isRegistered = text.starts_with(kOps);
    type = isRegistered ? text.substr(kOps.size()) : text;
    const std::vector<std::string_view> parts = split(type, '.');
    space = parts[0];
    name = parts[isRegistered ? std::min<size_t>(1, parts.size() - 1) : parts.size() - 1];
    if (isRegistered && parts.size() > 2) overload = parts[2];
  }

  /// Checks on sizes and metadata, which give nothing and would be wrong under another precision.
  bool isAssertion() const {
    return space == "aten" && (name.starts_with("_assert") || name.starts_with("sym_constrain"));
  }
};

/// `add_` is `add` and `__iand__` is `__and__`; any other name gives nothing.
std::string outOfPlaceName(const std::string& name) {
  if (name.ends_with("__")) return name.starts_with("__i") && name != "__invert__" ? "__" + name.substr(3) : "";
  return name.ends_with('_') ? name.substr(0, name.size() - 1) : "";
}

void findOp(const Target& target, Node& node) {
  const AtenTable& table = atenTable();
  if (target.space != "aten") {
    const auto found = table.all().find(target.type);
    if (found != table.all().end()) node.op = found->second;
    return;
  }
  constexpr std::string_view kCopy = "_copy";
  const std::string plain = outOfPlaceName(target.name);
  node.inPlace = !plain.empty();
  node.op = table.find(target.name, target.overload);
  if (!node.op && node.inPlace) node.op = table.find(plain, target.overload);
  if (!node.op && target.name.ends_with(kCopy)) {
    if (const auto view = table.find(target.name.substr(0, target.name.size() - kCopy.size()), target.overload)) {
      node.op = std::make_shared<const Op>(Op{.canonical = view->canonical, .run = view->run});
    }
  }
}

/// Decomposing turns `detach` into `alias` and drops no_grad blocks, but each node still names the call that it is
/// from.
void restoreGradientStops(std::string_view torchFunction, Node& node) {
  if (torchFunction.ends_with(".wrap_with_set_grad_enabled")) node.noGradient = true;
  const bool isDetach = torchFunction.ends_with(".detach") || torchFunction.ends_with(".detach_");
  if (isDetach && node.op && node.op->canonical == "alias") node.op = atenTable().find("detach", "default");
}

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
    value.dtype = dtypeOf(meta.at("dtype").get<int>());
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
      fail("node {} is malformed: {}", position, problem.what());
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
    const Json& inputs = json.at("inputs");
    const std::vector<ValueId> operands = operandIn(scope, inputs.at(3).at("arg")).leaves();
    node.kind = Node::Kind::If;
    node.args = Operand::listOf(operands);
    node.args.items.insert(node.args.items.begin(), operandIn(scope, inputs.at(0).at("arg")));
    for (const int branch : {1, 2}) node.regions.push_back(readBranch(inputs.at(branch).at("arg"), scope, operands));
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

NodeOrigin ProgramReader::readOrigin(const Json& json) {
  const Json& metadata = memberOrEmpty(json, "metadata");
  NodeOrigin origin{.source = parseStackTrace(metadata.value("stack_trace", ""))};
  for (StackEntry& entry : parseModuleStack(metadata.value("nn_module_stack", ""))) {
    builder_.declareModule(entry.scope.path, entry.className);
    if (!entry.scope.path.empty()) origin.calls.push_back(std::move(entry.scope));
  }
  return origin;
}

std::vector<ValueId> ProgramReader::graphOutputs(const Scope& scope) const {
  std::vector<ValueId> outputs;
  for (const Json& output : scope.graph->at("outputs")) {
    operandIn(scope, output).forEachLeaf([&](ValueId value) { outputs.push_back(value); });
  }
  return outputs;
}

namespace {

/// Binds the names in a list of arguments to `values`, in order.
void bindNames(const Json& arguments, const std::vector<ValueId>& values,
               std::unordered_map<std::string, ValueId>& names) {
  size_t next = 0;
  for (const Json& argument : arguments) {
    operandOf(argument, [&](const std::string& name) {
      if (next == values.size()) fail("nothing is handed over for \"{}\"", name);
      return names[name] = values[next++];
    });
  }
}

}  // namespace

// Inside a no_grad or autocast block, export leaves the marks that it should have turned into a signature.
void ProgramReader::readTracepoint(const Json& json, Scope& scope) {
  std::vector<Operand> marked;
  std::string kind;
  for (const Json& input : json.at("inputs")) {
    if (input.value("name", "").empty()) marked.push_back(operandIn(scope, input.at("arg")));
    if (input.at("name") == "kind") kind = input.at("arg").value("as_string", "");
  }
  bindNames(json.at("outputs"), Operand::list(marked).leaves(), scope.names);
  if (const NodeOrigin origin = readOrigin(json); !origin.calls.empty()) {
    tracepoints_[origin.calls.back().key + " " + kind] = std::move(marked);
  }
}

// no_grad and autocast blocks become flags on their nodes, which stand among the others as the user wrote them.
void ProgramReader::inlineWrapper(const Json& json, Scope& scope, Region& region) {
  Scope inner{.noGradient = scope.noGradient, .autocast = scope.autocast, .autocastOnCpu = scope.autocastOnCpu};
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
  bindNames(inner.graph->at("inputs"), operands, inner.names);
  readGraph(inner, region);
  bindNames(json.at("outputs"), graphOutputs(inner), scope.names);
}

Region ProgramReader::readBranch(const Json& argument, const Scope& outer, const std::vector<ValueId>& operands) {
  Scope inner{&argument.at("as_graph").at("graph"), {}, outer.noGradient, outer.autocast, outer.autocastOnCpu};
  Region region;
  for (const ValueId operand : operands) region.inputs.push_back(builder_.addBinding(operand));
  bindNames(inner.graph->at("inputs"), region.inputs, inner.names);
  readGraph(inner, region);
  region.outputs = graphOutputs(inner);
  return region;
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
    Scope inner{&inputs.at(position).at("arg").at("as_graph").at("graph"),
                {},
                outer.noGradient,
                outer.autocast,
                outer.autocastOnCpu};
    bindNames(inner.graph->at("inputs"), operands, inner.names);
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

void ProgramReader::readSignatures(const std::vector<Operand>& inputs, const std::vector<Operand>& outputs) {
  const auto flatList = [&](const std::string& key, const Json& signature, const std::string& side) {
    if (const auto marked = tracepoints_.find(key + " module_call_" + side); marked != tracepoints_.end())
      return marked->second;
    std::vector<Operand> flat;
    for (const Json& argument : signature.at(side)) flat.push_back(operand(argument));
    return flat;
  };
  for (const Json& entry : program_.at("graph_module").at("module_call_graph")) {
    const auto key = entry.at("fqn").get<std::string>();
    const std::string path = key.substr(0, key.rfind('@'));
    builder_.declareModule(path, {});
    const Json& signature = memberOrEmpty(entry, "signature");
    if (signature.empty()) continue;
    try {
      Operand arguments = unflatten(signature.at("in_spec"), key.empty() ? inputs : flatList(key, signature, "inputs"));
      Operand result = unflatten(signature.at("out_spec"), key.empty() ? outputs : flatList(key, signature, "outputs"));
      if (arguments.items.size() != 2) continue;
      builder_.setSignature(key,
                            {path, std::move(arguments.items[0]), std::move(arguments.items[1]), std::move(result)});
    } catch (const Error&) {
      // Decomposing can remove a value that a signature names. The call then goes by what crosses its boundary.
      continue;
    }
  }
}

}  // namespace hookscope::pt2
