#include "core/handover/onnx/graph_edit.h"

#include <algorithm>

#include "core/handover/onnx/op_types.h"
#include "core/handover/onnx/writer.h"
#include "core/tensor/convert.h"

namespace hookscope::onnx {
namespace {

using Renames = std::unordered_map<std::string, std::string>;

void rename(GraphProto& top, const Renames& renames) {
  const auto change = [&](std::string& name) {
    if (const auto found = renames.find(name); found != renames.end()) name = found->second;
  };
  forEachGraph(top, [&](GraphProto& graph) {
    for (NodeProto& node : graph.nodes) {
      std::ranges::for_each(node.inputs, change);
      std::ranges::for_each(node.outputs, change);
    }
    for (ValueProto& value : graph.described) change(value.name);
    for (ValueProto& value : graph.outputs) change(value.name);
  });
}

std::unordered_map<std::string, int> readCounts(const GraphProto& graph) {
  std::unordered_map<std::string, int> counts;
  for (const NodeProto& node : graph.nodes) {
    for (const std::string& name : node.reads()) ++counts[name];
  }
  for (const ValueProto& output : graph.outputs) ++counts[output.name];
  return counts;
}

bool isCast(const NodeProto& node) {
  return isOneOf(node, "Cast") && node.inputs.size() == 1 && node.outputs.size() == 1;
}

bool lists(const std::vector<ValueProto>& values, const std::string& name) {
  return std::ranges::find(values, name, &ValueProto::name) != values.end();
}

}  // namespace

NameSource::NameSource(const GraphProto& graph) {
  forEachGraph(graph, [&](const GraphProto& each) {
    for (const ValueProto& input : each.inputs) taken_.insert(input.name);
    for (const ValueProto& value : each.described) taken_.insert(value.name);
    for (const TensorProto& tensor : each.initializers) taken_.insert(tensor.name);
    for (const NodeProto& node : each.nodes) {
      taken_.insert(node.name);
      taken_.insert(node.outputs.begin(), node.outputs.end());
    }
  });
}

std::string NameSource::fresh(const std::string& wanted) {
  std::string name = wanted;
  for (int number = 1; !taken_.insert(name).second; ++number) name = fmt::format("{}_{}", wanted, number);
  return name;
}

GraphEdit::GraphEdit(GraphProto& graph, GraphEdit* outer, NameSource& names)
    : graph_(graph), outer_(outer), names_(names), waiting_(std::exchange(graph.nodes, {})) {
  for (const ValueProto& input : graph.inputs)
    define({input.name, input.dtype, input.dtype, input.shape && input.shape->empty()});
  for (const TensorProto& tensor : graph.initializers) {
    const auto dtype = tensor.foreignType.empty() ? std::optional(tensor.stored.dtype) : std::nullopt;
    define({tensor.name, dtype, dtype, tensor.stored.shape.empty()});
  }
}

const Held& GraphEdit::find(const std::string& name) const {
  if (const auto found = current_.find(name); found != current_.end()) return *found->second;
  if (outer_ == nullptr) fail("\"{}\" is read, but nothing computes it", name);
  return outer_->find(name);
}

const Held& GraphEdit::define(Held held) {
  held.owner = this;
  const Held& kept = defined_[held.name] = held;
  rebind(kept.name, kept);
  return kept;
}

const Held& GraphEdit::addConstant(const std::string& wantedName, const Tensor& values) {
  graph_.initializers.push_back(tensorOf(names_.fresh(wantedName), values));
  return define({graph_.initializers.back().name, values.dtype(), values.dtype(), values.rank() == 0});
}

std::optional<double> GraphEdit::numberOf(const Held& held) {
  const std::vector<TensorProto>& stored = held.owner->graph_.initializers;
  const auto found = std::ranges::find(stored, held.name, &TensorProto::name);
  return found != stored.end() && held.isScalar ? std::optional(found->stored.decode().item()) : std::nullopt;
}

const Held& GraphEdit::as(const Held& held, std::optional<DType> dtype, const NodeProto* reader) {
  if (!dtype || !held.isCastable() || held.dtype == dtype) {
    held.owner->readUncast_.insert(&held);
    return held;
  }
  // What is computed from it takes its type in the file, which one of the file's own casts may have changed.
  if (held.narrow != nullptr && held.narrow->dtype == dtype && held.narrow->fileType == held.fileType)
    return *held.narrow;
  const Held*& cast = held.owner->casts_[{held.name, *dtype}];
  if (cast == nullptr) cast = &held.owner->addCast(held, *dtype, reader);
  return *cast;
}

const Held& GraphEdit::addCast(const Held& held, DType dtype, const NodeProto* reader) {
  const std::string name = names_.fresh(fmt::format("{}_{}", held.name, nameOf(dtype)));
  // Exporters put the module in a node's name or its metadata.
  const std::string module = reader != nullptr ? reader->name.substr(0, reader->name.rfind('/') + 1) : "";
  append({.name = names_.fresh(module + "Cast_to_" + std::string(nameOf(dtype))),
          .type = "Cast",
          .inputs = {held.narrow != nullptr ? held.narrow->name : held.name},
          .outputs = {name},
          .attributes = {intAttribute("to", codeOf(dtype))},
          .metadata = reader != nullptr ? reader->metadata : decltype(reader->metadata)()});
  return define({name, dtype, held.fileType, held.isScalar, this, dtype == DType::Float32 ? &held : nullptr});
}

void GraphEdit::finish(const std::vector<std::optional<DType>>& outputTypes) {
  Names fileNames;
  for (size_t i = 0; i < graph_.outputs.size(); ++i) {
    ValueProto& declared = graph_.outputs[i];
    const Held* held = &as(output(i), outputTypes[i]);
    if (held->owner != this) {
      const std::string name = names_.fresh(declared.name);
      append({.name = names_.fresh("Identity"), .type = "Identity", .inputs = {held->name}, .outputs = {name}});
      held = &define({name, held->dtype, held->fileType});
    }
    fileNames.push_back(std::exchange(declared.name, held->name));
  }
  dropUnreadCasts();
  foldCastsOfWeights();
  if (outer_ == nullptr) keepOutputNames(fileNames);
}

// The tensor that now ends the graph and the one that had the output's name trade names.
void GraphEdit::keepOutputNames(const Names& names) {
  Renames renames;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string& now = graph_.outputs[i].name;
    if (now == names[i] || renames.contains(names[i])) continue;
    renames[names[i]] = names_.fresh(fmt::format("{}_{}", names[i], nameOf(*defined_.at(names[i]).dtype)));
    const bool isFree = std::ranges::count(names, now) == 0 && !renames.contains(now) && !lists(graph_.inputs, now) &&
                        std::ranges::count(graph_.initializers, now, &TensorProto::name) == 0;
    if (!isFree) {
      const std::string copy = names_.fresh(now);
      append({.name = names_.fresh("Identity"), .type = "Identity", .inputs = {now}, .outputs = {copy}});
      graph_.outputs[i].name = copy;
    }
    renames[graph_.outputs[i].name] = names[i];
  }
  rename(graph_, renames);
}

void GraphEdit::dropUnreadCasts() {
  std::unordered_map<std::string, int> reads = readCounts(graph_);
  for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
    if (!isCast(*node) || reads[node->outputs[0]] > 0) continue;
    --reads[node->inputs[0]];
    defined_.at(node->outputs[0]).owner = nullptr;
    node->type.clear();
  }
  std::erase_if(graph_.nodes, [](const NodeProto& node) { return node.type.empty(); });
}

void GraphEdit::foldCastsOfWeights() {
  std::unordered_map<std::string, int> reads = readCounts(graph_);
  std::unordered_map<std::string, TensorProto*> weights;
  for (TensorProto& tensor : graph_.initializers) {
    if (reads[tensor.name] == 1 && !lists(graph_.inputs, tensor.name)) weights[tensor.name] = &tensor;
  }
  Renames renames;
  std::erase_if(graph_.nodes, [&](const NodeProto& node) {
    if (!isCast(node) || !weights.contains(node.inputs[0]) || lists(graph_.outputs, node.outputs[0])) return false;
    const std::optional<DType> dtype = defined_.at(node.outputs[0]).dtype;
    Held& weight = defined_.at(node.inputs[0]);
    if (!dtype || !isLowPrecision(*dtype) || !weight.isCastable()) return false;
    StoredTensor& stored = weights[weight.name]->stored;
    stored = tensorOf(weight.name, convert(stored.decode(), *dtype)).stored;
    weight.dtype = dtype;
    renames[node.outputs[0]] = weight.name;
    defined_.at(node.outputs[0]).owner = nullptr;
    return true;
  });
  updateDescriptions();
  rename(graph_, renames);
}

void GraphEdit::updateDescriptions() {
  std::erase_if(graph_.described, [&](const ValueProto& value) {
    return defined_.contains(value.name) && defined_.at(value.name).owner == nullptr;
  });
  for (auto* values : {&graph_.inputs, &graph_.outputs, &graph_.described}) {
    for (ValueProto& value : *values) {
      const auto held = defined_.find(value.name);
      if (value.dtype && held != defined_.end() && held->second.dtype) value.dtype = held->second.dtype;
    }
  }
}

}  // namespace hookscope::onnx
