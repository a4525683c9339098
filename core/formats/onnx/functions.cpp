#include "core/formats/onnx/functions.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

namespace hookscope::onnx {
namespace {

constexpr int kDeepestCall = 64;
constexpr size_t kMostNodes = 2'000'000;
constexpr std::ptrdiff_t kMostNameParts = 512;

void checkCallDepth(int depth) {
  if (depth > kDeepestCall) fail("its functions call one another more than {} deep", kDeepestCall);
}

/// Few nodes can still be large, and a graph that is handed from call to call can double in each.
class CopyBudget {
 public:
  size_t spent() const { return spent_; }

  void spend(size_t bytes) {
    constexpr size_t kMostBytes = size_t{1} << 30;
    spent_ += bytes;
    if (spent_ > kMostBytes) fail("its functions unfold to more than {} GiB", kMostBytes >> 30);
  }

  void spendOn(const Attribute& attribute) {
    // A tensor's elements are shared, not copied.
    const size_t shared = attribute.tensor ? attribute.tensor->stored.bytes.size : 0;
    spend(sizeof attribute + attribute.value.items.size() * sizeof(Operand));
    if (attribute.graphs.empty()) spend(attribute.encoded.size() - std::min(shared, attribute.encoded.size()));
    for (const GraphProto& graph : attribute.graphs) {
      spend(graph.initializers.size() * sizeof(TensorProto) +
            (graph.inputs.size() + graph.outputs.size() + graph.described.size()) * sizeof(ValueProto));
      for (const NodeProto& node : graph.nodes) spendOn(node);
    }
  }

  void spendOn(const NodeProto& node) {
    spend(sizeof node + node.name.size() + node.type.size());
    for (const Names* names : {&node.inputs, &node.outputs}) {
      for (const std::string& name : *names) spend(sizeof(std::string) + name.size());
    }
    spendOn(node.metadata);
    for (const Attribute& attribute : node.attributes) spendOn(attribute);
  }

  void spendOn(const std::map<std::string, std::string>& metadata) {
    for (const auto& entry : metadata) spend(sizeof entry + entry.first.size() + entry.second.size());
  }

 private:
  size_t spent_ = 0;
};

/// Fits a copy of a function's nodes to one call of it.
class CallSite {
 public:
  CallSite(const NodeProto& caller, const FunctionProto& function, std::string prefix, CopyBudget& budget)
      : caller_(caller), function_(function), prefix_(std::move(prefix)), budget_(budget) {
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      names_[function.inputs[i]] = i < caller.inputs.size() ? caller.inputs[i] : "";
    }
  }

  std::vector<NodeProto> body() {
    for (const NodeProto& node : function_.nodes) budget_.spendOn(node);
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
    budget_.spend(name.size());
  }

  void fit(NodeProto& node) {
    const std::string own = node.name.empty() ? fmt::format("{}_{}", node.type, unnamed_[node.type]++) : node.name;
    node.name = caller_.name + (own.starts_with('/') ? "" : "/") + own;
    budget_.spend(caller_.name.size());
    budget_.spendOn(caller_.metadata);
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
    const Attribute& source = given != nullptr ? *given : *fallback;
    budget_.spendOn(source);
    attribute = source;
    attribute.name = name;
  }

  const NodeProto& caller_;
  const FunctionProto& function_;
  std::string prefix_;
  CopyBudget& budget_;
  std::unordered_map<std::string, std::string> names_;
  std::unordered_map<std::string, int> unnamed_;
};

class Inliner {
 public:
  explicit Inliner(const ModelProto& model) : model_(model) {
    for (const FunctionProto& each : model.functions)
      functions_.try_emplace({each.domain, each.name, each.overload}, &each);
  }

  /// How many nodes and calls these unfold to. It copies nothing, so too many or too large ones are refused at once.
  size_t countUnfolded(const std::vector<NodeProto>& nodes, int depth) {
    checkCallDepth(depth);
    size_t count = nodes.size();
    for (const NodeProto& node : nodes) {
      if (const FunctionProto* function = calledBy(node)) count += countCall(*function, depth + 1);
      for (const Attribute& attribute : node.attributes) {
        for (const GraphProto& graph : attribute.graphs) count += countUnfolded(graph.nodes, depth + 1);
      }
      if (count > kMostNodes) fail("it unfolds to more than {} nodes", kMostNodes);
    }
    return count;
  }

  /// Gives the nodes with each call of a function replaced by its body.
  std::vector<NodeProto> expand(std::vector<NodeProto> nodes, int depth) {
    checkCallDepth(depth);
    std::vector<NodeProto> result;
    for (NodeProto& node : nodes) {
      if (node.name.empty()) node.name = fmt::format("{}_{}", node.type, unnamed_[node.type]++);
      // Each part may become a module, whose path repeats those before it.
      if (std::ranges::count(node.name, '/') > kMostNameParts) {
        fail("the name of node \"{:.40}…\" has more than {} parts", node.name, kMostNameParts);
      }
      if (const auto opset = model_.opsets.find(node.domain); node.opset == 0 && opset != model_.opsets.end()) {
        node.opset = opset->second;
      }
      const FunctionProto* function = calledBy(node);
      if (function == nullptr) {
        for (Attribute& attribute : node.attributes) {
          for (GraphProto& graph : attribute.graphs) graph.nodes = expand(std::move(graph.nodes), depth + 1);
        }
        result.push_back(std::move(node));
        continue;
      }
      const int uses = callers_[node.name]++;
      const std::string prefix = uses == 0 ? node.name + "/" : fmt::format("{}#{}/", node.name, uses);
      std::ranges::move(expand(CallSite(node, *function, prefix, budget_).body(), depth + 1),
                        std::back_inserter(result));
    }
    return result;
  }

 private:
  struct Size {
    size_t nodes = 0;
    size_t bytes = 0;
  };

  size_t countCall(const FunctionProto& function, int depth) {
    if (const auto known = sizes_.find(&function); known != sizes_.end()) {
      foreseen_.spend(known->second.bytes);
      return known->second.nodes;
    }
    const size_t before = foreseen_.spent();
    for (const NodeProto& node : function.nodes) foreseen_.spendOn(node);
    const size_t nodes = countUnfolded(function.nodes, depth);
    sizes_[&function] = {nodes, foreseen_.spent() - before};
    return nodes;
  }

  const FunctionProto* calledBy(const NodeProto& node) const {
    const auto found = functions_.find({node.domain, node.type, node.overload});
    return found == functions_.end() ? nullptr : found->second;
  }

  const ModelProto& model_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*> functions_;
  std::unordered_map<const FunctionProto*, Size> sizes_;
  CopyBudget foreseen_;
  std::unordered_map<std::string, int> unnamed_;
  std::unordered_map<std::string, int> callers_;
  CopyBudget budget_;
};

}  // namespace

void inlineFunctions(ModelProto& model) {
  Inliner inliner(model);
  inliner.countUnfolded(model.graph.nodes, 0);
  model.graph.nodes = inliner.expand(std::move(model.graph.nodes), 0);
}

}  // namespace hookscope::onnx
