#include <algorithm>
#include <queue>
#include <unordered_set>

#include "core/formats/onnx/functions.h"
#include "core/formats/onnx/passes.h"

namespace hookscope::onnx {
namespace {

bool is(const NodeProto& node, std::string_view type) {
  return node.type == type && node.domain.empty() && node.outputs.size() == 1;
}

TensorProto constantOf(const NodeProto& node) {
  if (node.attributes.empty()) fail("the constant \"{}\" has no value", node.outputs[0]);
  const Attribute& attribute = node.attributes[0];
  if (attribute.tensor) return *attribute.tensor;
  if (attribute.name.starts_with("value_string")) return {.foreignType = "string"};
  Object holder = Object::dict();
  holder.add("value", attribute.value.map([](ValueId) { return Tensor(); }));
  const Arguments arguments(holder, holder);
  const Shape shape = attribute.value.isConstant() ? Shape() : Shape{std::ssize(attribute.value.items)};
  const Tensor tensor = attribute.name.starts_with("value_int") ? Tensor::fromInts(arguments.ints("value"), shape)
                                                                : Tensor::fromValues(arguments.numbers("value"), shape);
  return {.stored = {tensor.dtype(), shape, Bytes::from(encodeElements(tensor))}};
}

/// PyTorch's legacy exporter stores equal parameters once, and names the others through an Identity.
void foldConstants(GraphProto& graph, bool isFromPyTorch) {
  std::unordered_map<std::string, size_t> positions;
  for (size_t i = 0; i < graph.initializers.size(); ++i) positions.emplace(graph.initializers[i].name, i);
  std::vector<NodeProto> kept;
  for (NodeProto& node : graph.nodes) {
    std::optional<TensorProto> tensor;
    if (is(node, "Constant")) {
      tensor = constantOf(node);
      tensor->wasNode = true;
    } else if (isFromPyTorch && is(node, "Identity") && node.name.starts_with("Identity_") && !node.inputs.empty()) {
      if (const auto source = positions.find(node.inputs[0]); source != positions.end()) {
        tensor = graph.initializers[source->second];
      }
    }
    if (tensor) {
      tensor->name = node.outputs[0];
      positions.emplace(tensor->name, graph.initializers.size());
      graph.initializers.push_back(std::move(*tensor));
    } else {
      kept.push_back(std::move(node));
    }
  }
  graph.nodes = std::move(kept);
}

/// Exporters spell `split(x)[i]` with a sequence, which no value here can be: SequenceAt does the splitting itself.
void foldSplitSequences(GraphProto& graph) {
  std::unordered_map<std::string, NodeProto> splits;
  for (const NodeProto& node : graph.nodes) {
    if (is(node, "SplitToSequence") && !node.inputs.empty()) splits[node.outputs[0]] = node;
  }
  if (splits.empty()) return;
  std::unordered_set<std::string> stillRead;
  for (NodeProto& node : graph.nodes) {
    if (is(node, "SequenceAt") && node.inputs.size() == 2 && splits.contains(node.inputs[0])) {
      const NodeProto& split = splits.at(node.inputs[0]);
      node.inputs = {split.inputs[0], node.inputs[1], split.inputs.size() > 1 ? split.inputs[1] : ""};
      node.attributes = split.attributes;
    }
    for (const std::string& name : node.reads()) stillRead.insert(name);
  }
  for (const ValueProto& output : graph.outputs) stillRead.insert(output.name);
  std::erase_if(graph.nodes, [&](const NodeProto& node) {
    return is(node, "SplitToSequence") && !stillRead.contains(node.outputs[0]);
  });
}

/// Tools that edit a model often append their nodes. A graph that is in order stays as it is.
void sortNodes(GraphProto& graph) {
  const size_t count = graph.nodes.size();
  std::unordered_map<std::string, size_t> producers;
  for (size_t i = 0; i < count; ++i) {
    for (const std::string& name : graph.nodes[i].outputs) {
      if (!name.empty() && !producers.emplace(name, i).second) fail("two nodes compute \"{}\"", name);
    }
  }
  std::vector<std::vector<size_t>> readers(count);
  std::vector<int> awaited(count);
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < count; ++i) {
    for (const std::string& name : graph.nodes[i].reads()) {
      if (!producers.contains(name)) continue;
      readers[producers[name]].push_back(i);
      ++awaited[i];
    }
    if (awaited[i] == 0) ready.push(i);
  }
  std::vector<NodeProto> sorted;
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(graph.nodes[next]));
    for (const size_t reader : readers[next]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  for (size_t i = 0; i < count; ++i) {
    if (awaited[i] > 0) fail("its nodes form a cycle, on which \"{}\" waits", graph.nodes[i].name);
  }
  graph.nodes = std::move(sorted);
}

}  // namespace

void makeExplicit(ModelProto& model) {
  inlineFunctions(model);
  forEachGraph(model.graph, [&](GraphProto& graph) {
    foldConstants(graph, model.producer == "pytorch");
    sortNodes(graph);
  });
}

void normalize(ModelProto& model) {
  makeExplicit(model);
  forEachGraph(model.graph, foldSplitSequences);
}

}  // namespace hookscope::onnx
