#include "core/handover/report/cut_writer.h"

#include <algorithm>

#include "core/amp/plan.h"
#include "core/handover/report/spellings.h"
#include "core/tensor/convert.h"

namespace hookscope::report {
namespace {

constexpr int64_t kOpset = 18;
constexpr int64_t kIrVersion = 8;
constexpr int64_t kFirstOpsetWithBFloat16 = 13;
/// Up to this size, integers are taken for shapes and axes, which a runtime wants to know beforehand.
constexpr int64_t kMostInShape = 8;

DType widened(DType dtype) { return isLowPrecision(dtype) ? DType::Float32 : dtype; }

Tensor asNumPyHoldsIt(const Tensor& tensor) {
  return tensor.dtype() == DType::BFloat16 ? tensor.labelled(DType::Float32) : tensor;
}

template <class Leaf>
std::vector<Leaf> leavesOf(const Tree<Leaf>& args, const Tree<Leaf>& kwargs) {
  return Tree<Leaf>::list({args, kwargs}).leaves();
}

}  // namespace

CutWriter::CutWriter(const Graph& graph, const onnx::ModelProto* source)
    : graph_(graph),
      source_(source),
      model_{.irVersion = std::max(kIrVersion, source != nullptr ? source->irVersion : 0), .producer = "Hookscope"} {
  model_.opsets[""] = source != nullptr && source->opsets.contains("") ? source->opsets.at("") : kOpset;
}

void CutWriter::add(const ComputedOp& op) {
  if (op.results.empty() || !op.results.front().defined()) fail("it gives no tensor");
  op_ = &op;
  arguments_.emplace(op.castArgs, op.castKwargs);
  firstNodeOfOp_ = model_.graph.nodes.size();
  onnx::Names computed;
  if (isExplicitCast(*op.node)) {
    computed = {input(0)};
  } else {
    computed = source_ != nullptr ? copySourceNode() : spellOp(*this);
  }
  for (size_t i = 0; i < computed.size(); ++i) {
    if (op.results[i].defined()) giveOut(computed[i], op.results[i], i);
  }
}

CutModel CutWriter::finish() {
  cut_.bytes = onnx::encodeModel(model_);
  return std::move(cut_);
}

onnx::Names CutWriter::copySourceNode() {
  const onnx::NodeProto* original = nullptr;
  onnx::forEachGraph(source_->graph, [&](const onnx::GraphProto& graph) {
    const auto found = std::ranges::find(graph.nodes, op_->node->name, &onnx::NodeProto::name);
    if (found != graph.nodes.end()) original = &*found;
  });
  if (original == nullptr) fail("the model's file no longer has it");

  onnx::NodeProto copy{.type = original->type, .domain = original->domain, .attributes = original->attributes};
  for (size_t i = 0; i < op_->castArgs.items.size(); ++i) {
    if (op_->castArgs.items[i].kind == TreeKind::List) {
      // The reader holds a Resize's scales as numbers.
      const std::vector<double> numbers = arguments().numbers(op_->castArgs.keys[i]);
      copy.inputs.push_back(constant(Tensor::fromValues(numbers, {std::ssize(numbers)})));
      continue;
    }
    const Tensor tensor = arguments().optionalInput(i);
    copy.inputs.push_back(tensor.defined() ? operand(tensor, tensor.dtype()) : "");
  }
  copy.name = unique(op_->node->name + "/" + copy.type);
  for (const Tensor& result : op_->results) copy.outputs.push_back(result.defined() ? unique(copy.name) : "");
  if (!copy.domain.empty()) model_.opsets[copy.domain] = original->opset;
  return model_.graph.nodes.emplace_back(std::move(copy)).outputs;
}

Name CutWriter::operand(const Tensor& tensor, DType dtype) {
  if (tensor.isNumber()) return constant(convert(tensor, widened(dtype)));
  const Name value = valueOf(tensor);
  return tensor.dtype() == widened(dtype) ? value : cast(value, widened(dtype));
}

Name CutWriter::valueOf(const Tensor& tensor) {
  const auto isIt = [&](const Tensor& other) { return other.defined() && other.isSameAs(tensor); };
  if (const auto known = std::ranges::find_if(known_.rbegin(), known_.rend(), isIt, &NamedTensors::value_type::second);
      known != known_.rend()) {
    return known->first;
  }
  const Tensors given = leavesOf(op_->args, op_->kwargs);
  const Tensors used = leavesOf(op_->castArgs, op_->castKwargs);
  const std::vector<ValueId> values = leavesOf(op_->node->args, op_->node->kwargs);
  size_t position = std::ranges::find_if(given, isIt) - given.begin();
  if (position == given.size()) position = std::ranges::find_if(used, isIt) - used.begin();

  Name name;
  if (position < given.size() && given[position].dtype() != tensor.dtype()) {
    name = cast(valueOf(given[position]), tensor.dtype());
  } else {
    const bool hasName = values.size() == given.size() && position < values.size();
    name = declare(tensor, hasName ? graph_.values[graph_.origin(values[position])].name : "");
  }
  return known_.emplace_back(name, tensor).first;
}

Name CutWriter::declare(const Tensor& tensor, const std::string& name) {
  const Tensor held = asNumPyHoldsIt(tensor);
  Name value;
  if (tensor.storage()->isWeight() ||
      (isInteger(tensor.dtype()) && tensor.rank() <= 1 && tensor.count() <= kMostInShape)) {
    value = constant(held, name);
  } else {
    value = unique(name.empty() ? "input" : name);
    model_.graph.inputs.push_back(onnx::valueLike(value, held));
    cut_.inputs.emplace_back(value, held);
  }
  return held.dtype() == tensor.dtype() ? value : cast(value, tensor.dtype());
}

void CutWriter::giveOut(const Name& computed, const Tensor& result, size_t position) {
  const Name rounded = isLowPrecision(result.dtype()) ? cast(computed, result.dtype()) : computed;
  const Tensor held = asNumPyHoldsIt(result);
  Name shown = held.dtype() == result.dtype() ? rounded : cast(rounded, held.dtype());
  std::vector<onnx::NodeProto>& nodes = model_.graph.nodes;
  const auto isLast = [&] {
    return nodes.size() > firstNodeOfOp_ && nodes.back().outputs == onnx::Names{shown} &&
           std::ranges::count(known_, shown, &NamedTensors::value_type::first) == 0;
  };
  if (!isLast()) shown = node("Identity", {shown});

  const ValueId value = op_->node->outputs[position];
  const bool hasName = value != kNone && !graph_.values[value].name.empty();
  const Name name = nodes.back().outputs[0] = unique(hasName ? graph_.values[value].name : op_->node->name);
  known_.emplace_back(held.dtype() == result.dtype() ? name : rounded, result);
  model_.graph.outputs.push_back(onnx::valueLike(name, held));
  cut_.outputs.emplace_back(name, held);
}

Name CutWriter::cast(const Name& x, DType to) {
  if (to == DType::BFloat16 && model_.opsets[""] < kFirstOpsetWithBFloat16)
    fail("the model's opset, {}, has no bfloat16", model_.opsets[""]);
  return node("Cast", {x}, {onnx::intAttribute("to", onnx::codeOf(to))});
}

Name CutWriter::ints(const Ints& values) { return constant(Tensor::fromInts(values, {std::ssize(values)})); }

Name CutWriter::constant(const Tensor& tensor, const std::string& name) {
  const Name value = unique(name.empty() ? op_->node->name + "/constant" : name);
  return model_.graph.initializers.emplace_back(onnx::tensorOf(value, tensor)).name;
}

Name CutWriter::node(const std::string& type, onnx::Names inputs, std::vector<onnx::Attribute> attributes) {
  Name name = unique(op_->node->name + "/" + type);
  model_.graph.nodes.push_back({.name = name,
                                .type = type,
                                .inputs = std::move(inputs),
                                .outputs = {name},
                                .attributes = std::move(attributes)});
  return name;
}

Name CutWriter::reshape(const Name& x, const Shape& shape) { return node("Reshape", {x, ints(shape)}); }

Name CutWriter::unique(const std::string& wanted) {
  Name name = wanted;
  for (int twin = 1; !taken_.insert(name).second; ++twin) name = fmt::format("{}_{}", wanted, twin);
  return name;
}

}  // namespace hookscope::report
