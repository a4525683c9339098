#include <algorithm>
#include <queue>
#include <unordered_set>

#include "core/formats/onnx/passes.h"

namespace hookscope::onnx {
namespace {

constexpr int kDeepestCall = 64;
constexpr size_t kMostInlinedNodes = 2'000'000;

/// Fits a copy of a function's nodes to one call of it.
class CallSite {
 public:
  CallSite(const NodeProto& caller, const FunctionProto& function, std::string prefix)
      : caller_(caller), function_(function), prefix_(std::move(prefix)) {
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      names_[function.inputs[i]] = i < caller.inputs.size() ? caller.inputs[i] : "";
    }
  }

  std::vector<NodeProto> body() {
    std::vector<NodeProto> nodes = function_.nodes;
    std::vector<NodeProto> passedThrough;
    for (size_t i = 0; i < std::min(function_.outputs.size(), caller_.outputs.size()); ++i) {
      if (caller_.outputs[i].empty()) continue;
      const auto [entry, isNew] = names_.try_emplace(function_.outputs[i], caller_.outputs[i]);
      if (!isNew)
        passedThrough.push_back({.type = "Identity", .inputs = {entry->second}, .outputs = {caller_.outputs[i]}});
    }
    for (NodeProto& node : nodes) fit(node);
    nodes.insert(nodes.end(), passedThrough.begin(), passedThrough.end());
    return nodes;
  }

 private:
  void rename(std::string& name) const {
    const auto found = names_.find(name);
    if (!name.empty()) name = found != names_.end() ? found->second : prefix_ + name;
  }

  void fit(NodeProto& node) {
    const std::string own = node.name.empty() ? fmt::format("{}_{}", node.type, unnamed_[node.type]++) : node.name;
    node.name = caller_.name + (own.starts_with('/') ? "" : "/") + own;
    if (!caller_.metadata.empty()) node.metadata = caller_.metadata;
    if (const auto opset = function_.opsets.find(node.domain); opset != function_.opsets.end())
      node.opset = opset->second;
    for (std::string& name : node.inputs) rename(name);
    for (std::string& name : node.outputs) rename(name);
    for (Attribute& attribute : node.attributes) {
      for (GraphProto& graph : attribute.graphs) fit(graph);
      if (!attribute.reference.empty()) resolve(attribute);
    }
    std::erase_if(node.attributes, [](const Attribute& attribute) { return !attribute.reference.empty(); });
  }

  void fit(GraphProto& graph) {
    for (auto* values : {&graph.inputs, &graph.outputs, &graph.described}) {
      for (ValueProto& value : *values) rename(value.name);
    }
    for (TensorProto& tensor : graph.initializers) rename(tensor.name);
    for (NodeProto& node : graph.nodes) fit(node);
  }

  void resolve(Attribute& attribute) const {
    const Attribute* given = caller_.attribute(attribute.reference);
    const auto fallback = std::ranges::find(function_.defaults, attribute.reference, &Attribute::name);
    if (given == nullptr && fallback == function_.defaults.end()) return;
    const std::string name = attribute.name;
    attribute = given != nullptr ? *given : *fallback;
    attribute.name = name;
  }

  const NodeProto& caller_;
  const FunctionProto& function_;
  std::string prefix_;
  std::unordered_map<std::string, std::string> names_;
  std::unordered_map<std::string, int> unnamed_;
};

class Inliner {
 public:
  explicit Inliner(const ModelProto& model) : model_(model) {}

  /// Gives the nodes with each call of a function replaced by its body.
  std::vector<NodeProto> expand(std::vector<NodeProto> nodes, int depth) {
    if (depth > kDeepestCall) fail("its functions call one another more than {} deep", kDeepestCall);
    std::vector<NodeProto> result;
    for (NodeProto& node : nodes) {
      if (node.name.empty()) node.name = fmt::format("{}_{}", node.type, unnamed_[node.type]++);
      if (const auto opset = model_.opsets.find(node.domain); node.opset == 0 && opset != model_.opsets.end()) {
        node.opset = opset->second;
      }
      const auto function = std::ranges::find_if(model_.functions, [&](const FunctionProto& each) {
        return each.name == node.type && each.domain == node.domain && each.overload == node.overload;
      });
      if (function == model_.functions.end()) {
        for (Attribute& attribute : node.attributes) {
          for (GraphProto& graph : attribute.graphs) graph.nodes = expand(std::move(graph.nodes), depth + 1);
        }
        result.push_back(std::move(node));
        continue;
      }
      inlined_ += function->nodes.size() + 1;
      if (inlined_ > kMostInlinedNodes) fail("its functions unfold to more than {} nodes", kMostInlinedNodes);
      const int uses = callers_[node.name]++;
      const std::string prefix = uses == 0 ? node.name + "/" : fmt::format("{}#{}/", node.name, uses);
      std::ranges::move(expand(CallSite(node, *function, prefix).body(), depth + 1), std::back_inserter(result));
    }
    return result;
  }

 private:
  const ModelProto& model_;
  std::unordered_map<std::string, int> unnamed_;
  std::unordered_map<std::string, int> callers_;
  size_t inlined_ = 0;
};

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
  std::vector<NodeProto> kept;
  for (NodeProto& node : graph.nodes) {
    std::optional<TensorProto> tensor;
    if (is(node, "Constant")) {
      tensor = constantOf(node);
      tensor->wasNode = true;
    } else if (isFromPyTorch && is(node, "Identity") && node.name.starts_with("Identity_") && !node.inputs.empty()) {
      const auto source = std::ranges::find(graph.initializers, node.inputs[0], &TensorProto::name);
      if (source != graph.initializers.end()) tensor = *source;
    }
    if (tensor) {
      tensor->name = node.outputs[0];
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
  model.graph.nodes = Inliner(model).expand(std::move(model.graph.nodes), 0);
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
