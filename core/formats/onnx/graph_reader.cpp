#include "core/formats/onnx/graph_reader.h"

#include <algorithm>
#include <unordered_set>

#include "core/base/text.h"
#include "core/formats/common_ops.h"
#include "core/formats/onnx/passes.h"
#include "core/formats/onnx/table.h"
#include "core/formats/stack_trace.h"
#include "core/ops/layout.h"
#include "core/ops/rearrange.h"

namespace hookscope::onnx {
namespace {

std::shared_ptr<const Op> opThatRuns(std::function<Tensors(const Arguments&)> run) {
  return std::make_shared<const Op>(Op{.run = std::move(run)});
}

/// An attribute that holds the code of an element type becomes `dtype`, which precision overrides look for.
bool namesDType(const std::string& attribute) { return isAmong(attribute, "to dtype output_dtype output_datatype"); }

Constant constantOf(const Tensor& one) {
  return isFloat(one.dtype()) ? Constant(one.item()) : Constant(one.integerAt(0));
}

std::string innermostCall(const NodeProto& proto) { return proto.calls.empty() ? "" : proto.calls.back().key; }

}  // namespace

GraphReader::GraphReader(const ModelProto& proto, GraphBuilder& builder, Model& model)
    : proto_(proto), builder_(builder), model_(model), isFromPaddle_(isFromPaddle(proto)) {}

void GraphReader::read() {
  Region main = readGraph(proto_.graph, nullptr);
  builder_.graph().main = std::move(main);
}

ValueId GraphReader::define(Scope& scope, const std::string& name, ValueRole role) {
  const ValueId id = scope.names[name] = builder_.addValue({.name = name, .role = role});
  if (const auto found = scope.described.find(name); found != scope.described.end()) {
    value(id).dtype = found->second->dtype;
    value(id).shape = found->second->shape;
    if (!found->second->foreignType.empty()) foreignTypes_[id] = found->second->foreignType;
  }
  return id;
}

ValueRole GraphReader::roleOf(const TensorProto& tensor) const {
  const DType dtype = tensor.stored.dtype;
  const std::string& name = tensor.name;
  if (dtype == DType::Int64 || dtype == DType::Bool) return ValueRole::Constant;
  const bool isOne = elementCount(tensor.stored.shape) <= 1;
  // paddle2onnx writes parameters as Constant nodes, and the dynamo exporter writes Python numbers as initializers.
  const bool isPaddleParameter =
      isFromPaddle_ && (!isOne || name.find(".w_") != std::string::npos || name.find(".b_") != std::string::npos);
  const bool isUnnamed = name.starts_with("val_") || name.starts_with("scalar_tensor") || name.starts_with("onnx::") ||
                         name.starts_with('/');
  if (tensor.wasNode ? !isPaddleParameter : isOne && isUnnamed) return ValueRole::Constant;
  return isFloat(dtype) ? ValueRole::Parameter : ValueRole::Buffer;
}

void GraphReader::defineWeight(Scope& scope, const TensorProto& tensor) {
  const bool hasValues = tensor.foreignType.empty() || tensor.isWidened;
  const ValueId id = define(scope, tensor.name, hasValues ? roleOf(tensor) : ValueRole::Computed);
  if (!tensor.foreignType.empty()) foreignTypes_[id] = tensor.foreignType;
  if (!hasValues) return;
  value(id).dtype = tensor.stored.dtype;
  value(id).shape.emplace();
  for (const int64_t size : tensor.stored.shape) value(id).shape->push_back({.size = size});
  model_.weights.set(id, tensor.stored);
}

// Old files, and some exporters, list every weight as an input. Otherwise it is an input with a default.
std::set<std::string> GraphReader::optionalInputs() const {
  constexpr size_t kMostDefaults = 4;
  if (proto_.irVersion < 4 || proto_.producer == "pytorch") return {};
  std::unordered_set<std::string> inputs;
  for (const ValueProto& input : proto_.graph.inputs) inputs.insert(input.name);
  std::set<std::string> listed;
  for (const TensorProto& tensor : proto_.graph.initializers) {
    if (inputs.contains(tensor.name)) listed.insert(tensor.name);
  }
  return listed.size() <= kMostDefaults ? listed : std::set<std::string>();
}

ValueId GraphReader::lookUp(const Scope& scope, const std::string& name) const {
  for (const Scope* at = &scope; at != nullptr; at = at->outer) {
    if (const auto found = at->names.find(name); found != at->names.end()) return found->second;
  }
  fail("\"{}\" is read, but nothing computes it", name);
}

Region GraphReader::readGraph(const GraphProto& graph, const Scope* outer) {
  Scope scope{outer};
  for (const auto* values : {&graph.described, &graph.outputs, &graph.inputs}) {
    for (const ValueProto& described : *values) scope.described[described.name] = &described;
  }
  const std::set<std::string> optional = outer == nullptr ? optionalInputs() : std::set<std::string>();
  for (const TensorProto& tensor : graph.initializers) {
    if (optional.contains(tensor.name) && tensor.foreignType.empty()) {
      model_.exampleInputs[tensor.name] = tensor.stored.decode();
    } else {
      defineWeight(scope, tensor);
    }
  }
  Region region;
  for (const ValueProto& input : graph.inputs) {
    if (scope.names.contains(input.name)) continue;
    region.inputs.push_back(define(scope, input.name, outer == nullptr ? ValueRole::Input : ValueRole::Computed));
    // Nothing can read it, but the run must get as far as the node that says so.
    if (!input.foreignType.empty() && !input.shape) model_.exampleInputs[input.name] = Tensor::fromValues({0}, {});
  }
  for (const NodeProto& node : graph.nodes) {
    try {
      readNode(node, scope, region);
    } catch (Error& problem) {
      throw problem.within(fmt::format("node {} ({})", node.name, node.type));
    }
  }
  for (const ValueProto& output : graph.outputs) region.outputs.push_back(lookUp(scope, output.name));
  return region;
}

const Value* GraphReader::weightAt(const Node& node, size_t position) const {
  if (position >= node.args.items.size() || !node.args.items[position].isLeaf()) return nullptr;
  const ValueId id = node.args.items[position].leaf;
  return model_.weights.contains(id) ? &value(id) : nullptr;
}

std::string GraphReader::readArguments(const NodeProto& proto, const Scope& scope, Node& node) {
  std::string lack;
  const OpSpec* spec = opTable().find(node.type);
  const std::vector<std::string_view> keys = split(spec != nullptr ? std::string_view(spec->inputs) : "", ' ');
  for (size_t i = 0; i < proto.inputs.size(); ++i) {
    const std::string key = i < keys.size() && !keys[i].empty() ? std::string(keys[i]) : fmt::format("input_{}", i);
    const ValueId id = proto.inputs[i].empty() ? kNone : lookUp(scope, proto.inputs[i]);
    node.args.add(key, id == kNone ? Operand() : Operand::of(id));
    const bool readsPacked = proto.type == "DequantizeLinear" && model_.weights.contains(id);
    if (foreignTypes_.contains(id) && !readsPacked) lack = foreignTypes_[id] + " values";
    // These floats are geometry, which a precision policy must not round.
    if ((key == "scales" || key == "roi") && proto.domain.empty() && model_.weights.contains(id)) {
      Operand& numbers = node.args.items.back() = Operand::list();
      for (const double number : model_.weights.get(id).toValues()) numbers.items.push_back(Operand::literal(number));
    }
  }
  for (const Attribute& attribute : proto.attributes) {
    const auto* code = std::get_if<int64_t>(&attribute.value.constant);
    if (spec != nullptr && namesDType(attribute.name) && code != nullptr) {
      if (dtypeOf(*code)) node.kwargs.add("dtype", Operand::literal(*dtypeOf(*code)));
      if (!dtypeOf(*code) && *code != 0) lack = dtypeNameOf(*code) + " values";
    } else if (attribute.tensor && !attribute.tensor->foreignType.empty()) {
      lack = attribute.tensor->foreignType + " values";
    } else if (attribute.tensor && elementCount(attribute.tensor->stored.shape) == 1) {
      node.kwargs.add(attribute.name, Operand::literal(constantOf(attribute.tensor->stored.decode())));
      node.kwargs.add("dtype", Operand::literal(attribute.tensor->stored.dtype));
    } else if (attribute.graphs.empty()) {
      node.kwargs.add(attribute.name, attribute.value);
    }
  }
  if (proto.attribute("broadcast") != nullptr && proto.attribute("axis") != nullptr)
    lack = "broadcasting as before opset 7";
  if (node.type == "Scan" && proto.opset < 9) lack = "Scan as before opset 9";
  if (node.type == "SequenceAt" && proto.inputs.size() < 3) lack = "sequence values";
  return lack;
}

// Autocast speaks of PyTorch's ops, some of which an exporter spells as others.
std::string GraphReader::canonicalOf(const NodeProto& proto, const Node& node, const std::string& usual) const {
  const Value* first = weightAt(node, 0);
  if (node.type == "Gather" && first != nullptr && first->shape->size() == 2) {
    const Operand* axis = node.kwargs.find("axis");
    if (axis == nullptr || axis->constant == Constant(int64_t{0})) return "embedding";
  }
  if (node.type == "Add" && node.args.items.size() == 2 && !proto.calls.empty()) {
    const Value* bias = first != nullptr ? first : weightAt(node, 1);
    const Operand& other = node.args.items[first != nullptr ? 1 : 0];
    const auto product = other.isLeaf() ? callOfProduct_.find(other.leaf) : callOfProduct_.end();
    if (bias != nullptr && bias->shape->size() == 1 && product != callOfProduct_.end() &&
        product->second == innermostCall(proto)) {
      return "linear";
    }
  }
  return usual;
}

void GraphReader::bindOp(const NodeProto& proto, Node& node) {
  const OpSpec* spec = opTable().find(node.type);
  if (spec == nullptr) return;
  if (spec->expand) {
    spec->expand(node, builder_);
    return;
  }
  node.op = std::make_shared<const Op>(Op{.canonical = canonicalOf(proto, node, spec->canonical),
                                          .run = [spec, usage = Usage{proto.opset, node.outputs.size()}](
                                                     const Arguments& a) { return spec->run(a, usage); },
                                          .isView = spec->trait == kView,
                                          .hasGradient = spec->trait != kNoGradient});
  if (node.type == "MatMul" && weightAt(node, 1) != nullptr) callOfProduct_[node.outputs[0]] = innermostCall(proto);
}

// Few files declare the dtypes of inner values, and precision policies must tell floats from sizes and masks.
void GraphReader::inferDTypes(const Node& node) {
  if (!node.op || node.outputs[0] == kNone || value(node.outputs[0]).dtype) return;
  const std::string& type = node.type;
  const size_t like = isAmong(type, "Where CastLike DequantizeLinear") ? 1 : 0;
  std::optional<DType> dtype;
  if (const Operand* given = node.kwargs.find("dtype");
      given != nullptr && std::holds_alternative<DType>(given->constant)) {
    dtype = std::get<DType>(given->constant);
  } else if (isAmong(type, "Shape Size ArgMax ArgMin NonZero NonMaxSuppression")) {
    dtype = DType::Int64;
  } else if (isAmong(type, "Equal Less LessOrEqual Greater GreaterOrEqual IsNaN IsInf")) {
    dtype = DType::Bool;
  } else if (like < node.args.items.size() && node.args.items[like].isLeaf() && node.op->hasGradient &&
             !isAmong(type,
                      "ConstantOfShape OneHot com.microsoft.EmbedLayerNormalization com.microsoft.DequantizeLinear")) {
    dtype = value(node.args.items[like].leaf).dtype;
  }
  for (const ValueId output : node.outputs) {
    if (output != kNone && (output == node.outputs[0] || type == "Split")) value(output).dtype = dtype;
  }
}

void GraphReader::noteTraining(const Node& node) {
  const Operand* mode = node.kwargs.find("training_mode");
  const bool dropsOut =
      node.type == "Dropout" && weightAt(node, 2) != nullptr && model_.weights.get(node.args.items[2].leaf).item() != 0;
  model_.isTraining = model_.isTraining || dropsOut || (mode != nullptr && mode->constant == Constant(int64_t{1}));
  // Statistics, bounds and quantization scales are not learnt.
  const bool hasSettings = isAmong(node.type,
                                   "Clip Pow Pad Dropout Range Less LessOrEqual Greater GreaterOrEqual Equal "
                                   "QuantizeLinear DequantizeLinear");
  for (size_t i = 1; i < node.args.items.size(); ++i) {
    if (weightAt(node, i) == nullptr) continue;
    Value& weight = value(node.args.items[i].leaf);
    if (node.type == "BatchNormalization" && i >= 3) weight.role = ValueRole::Buffer;
    if (hasSettings && weight.shape->size() <= 1) weight.role = ValueRole::Constant;
  }
}

void GraphReader::readNode(const NodeProto& proto, Scope& scope, Region& region) {
  Node node{.name = proto.name, .type = proto.domain.empty() ? proto.type : proto.domain + "." + proto.type};
  NodeOrigin origin{.calls = proto.calls, .plainType = lowerCase(proto.type)};
  if (const auto stack = proto.metadata.find("pkg.torch.onnx.stack_trace"); stack != proto.metadata.end()) {
    origin.source = parseStackTrace(stack->second);
  }
  std::string lack = readArguments(proto, scope, node);
  for (const std::string& name : proto.outputs) {
    node.outputs.push_back(name.empty() ? kNone : define(scope, name, ValueRole::Computed));
    if (foreignTypes_.contains(node.outputs.back())) lack = foreignTypes_[node.outputs.back()] + " values";
    if (!name.empty()) value(node.outputs.back()).isNumber = proto.sharesSizes;
  }
  const bool hasRegions = isAmong(node.type, "If Loop Scan");
  while (!hasRegions && !node.outputs.empty() && node.outputs.back() == kNone) node.outputs.pop_back();
  if (node.outputs.empty()) return;

  if (!lack.empty() && (hasRegions || opTable().find(node.type) != nullptr)) {
    lacks_.insert(lack);
    node.op = opThatRuns([lack](const Arguments&) -> Tensors { unsupported(lack); });
  } else if (node.type == "If") {
    if (proto.inputs.size() != 1) fail("it takes one input, not {}", proto.inputs.size());
    node.kind = Node::Kind::If;
    for (const char* branch : {"then_branch", "else_branch"}) {
      node.regions.push_back(readBody(proto, branch, scope, 0, node.outputs.size()));
    }
  } else if (node.type == "Loop") {
    node.kind = Node::Kind::Loop;
    while (node.args.items.size() < 2) node.args.add("cond", {});
    node.regions.push_back(readBody(proto, "body", scope, node.args.items.size(), node.outputs.size() + 1));
  } else if (node.type == "Scan") {
    readScan(proto, scope, std::move(node), origin, region);
    return;
  } else {
    bindOp(proto, node);
    inferDTypes(node);
    noteTraining(node);
  }
  region.steps.push_back(builder_.addNode(std::move(node), std::move(origin)));
}

Region GraphReader::readBody(const NodeProto& proto, const char* attribute, const Scope& scope, size_t inputs,
                             size_t outputs) {
  const Attribute* holder = proto.attribute(attribute);
  if (holder == nullptr || holder->graphs.empty()) fail("it has no {}", attribute);
  Region body = readGraph(holder->graphs[0], &scope);
  if (body.inputs.size() != inputs || body.outputs.size() != outputs) {
    fail("its {} must map {} values to {}, not {} to {}", attribute, inputs, outputs, body.inputs.size(),
         body.outputs.size());
  }
  return body;
}

ValueId GraphReader::addPlumbing(Region& region, const Node& owner, const NodeOrigin& origin,
                                 const std::vector<ValueId>& inputs, ValueId output,
                                 std::function<Tensors(const Arguments&)> run) {
  region.steps.push_back(builder_.addNode({.name = owner.name,
                                           .type = owner.type,
                                           .op = opThatRuns(std::move(run)),
                                           .args = Operand::listOf(inputs),
                                           .outputs = {output}},
                                          {.calls = origin.calls, .isHidden = true}));
  return output;
}

// A Scan is a loop whose body begins by picking its items.
void GraphReader::readScan(const NodeProto& proto, const Scope& scope, Node node, const NodeOrigin& origin,
                           Region& region) {
  const Object attributes = node.kwargs.map([](ValueId) { return Tensor(); });
  const Arguments settings(attributes, attributes);
  const auto setting = [&](const char* name, size_t position) {
    const Ints values = settings.ints(name, Ints());
    return position < values.size() ? values[position] : 0;
  };
  const std::vector<ValueId> given = node.args.leaves();
  const int64_t stateCount = std::ssize(given) - sizeIn(settings, "num_scan_inputs");
  if (stateCount < 0 || stateCount >= given.size() || stateCount > node.outputs.size())
    fail("num_scan_inputs does not fit its inputs");
  const Region inner = readBody(proto, "body", scope, given.size(), node.outputs.size());
  const std::vector<ValueId> sequences(given.begin() + stateCount, given.end());

  Region body{.inputs = {builder_.addValue({.isNumber = true}), builder_.addValue({})}};
  body.inputs.insert(body.inputs.end(), inner.inputs.begin(), inner.inputs.begin() + stateCount);
  Ints axes;
  for (size_t k = 0; k < sequences.size(); ++k) {
    axes.push_back(setting("scan_input_axes", k));
    addPlumbing(body, node, origin, {sequences[k], body.inputs[0]}, inner.inputs[stateCount + k],
                [axis = axes[k], isReversed = setting("scan_input_directions", k) != 0](const Arguments& a) {
                  const int64_t step = a.input(1).integerAt(0);
                  return Tensors{ops::select(a.input(0), axis, isReversed ? -1 - step : step)};
                });
  }
  body.steps.insert(body.steps.end(), inner.steps.begin(), inner.steps.end());
  body.outputs = inner.outputs;
  body.outputs.insert(body.outputs.begin(), body.inputs[1]);

  const ValueId length =
      addPlumbing(region, node, origin, sequences, builder_.addValue({}), [axes](const Arguments& a) {
        const int64_t steps = a.input(0).size(axes[0]);
        for (size_t k = 1; k < axes.size(); ++k) {
          if (a.input(k).size(axes[k]) != steps)
            fail("its sequences have {} and {} steps", steps, a.input(k).size(axes[k]));
        }
        return Tensors{Tensor::fromInts({steps}, {})};
      });
  Region after;
  for (size_t k = 0; stateCount + k < node.outputs.size(); ++k) {
    ValueId& output = node.outputs[stateCount + k];
    const int64_t axis = setting("scan_output_axes", k);
    const bool isReversed = setting("scan_output_directions", k) != 0;
    if (output == kNone || (axis == 0 && !isReversed)) continue;
    const ValueId stacked = builder_.addValue({});
    addPlumbing(after, node, origin, {stacked}, std::exchange(output, stacked), [axis, isReversed](const Arguments& a) {
      return Tensors{ops::moveAxis(isReversed ? ops::flip(a.input(0), {0}) : a.input(0), 0, axis)};
    });
  }
  node.kind = Node::Kind::Loop;
  node.args = Operand::listOf({given.begin(), given.begin() + stateCount});
  node.args.items.insert(node.args.items.begin(), {Operand::of(length), Operand()});
  node.regions = {std::move(body)};
  region.steps.push_back(builder_.addNode(std::move(node), origin));
  region.steps.insert(region.steps.end(), after.steps.begin(), after.steps.end());
}

}  // namespace hookscope::onnx
