#pragma once

#include <set>
#include <unordered_map>

#include "core/formats/onnx/proto.h"
#include "core/graph/model.h"

namespace hookscope::onnx {

/// Reads the values and nodes of a model whose calls are arranged into a GraphBuilder.
class GraphReader {
 public:
  GraphReader(const ModelProto& proto, GraphBuilder& builder, Model& model);

  void read();
  /// What some nodes need and Hookscope lacks. Those nodes fail when they run.
  const std::set<std::string>& lacks() const { return lacks_; }

 private:
  struct Scope {
    const Scope* outer = nullptr;
    std::unordered_map<std::string, ValueId> names;
    std::unordered_map<std::string, const ValueProto*> described;
  };

  Region readGraph(const GraphProto& graph, const Scope* outer);
  ValueId define(Scope& scope, const std::string& name, ValueRole role);
  void defineWeight(Scope& scope, const TensorProto& tensor);
  ValueRole roleOf(const TensorProto& tensor) const;
  /// The names of the initializers that are inputs with a default.
  std::set<std::string> optionalInputs() const;
  ValueId lookUp(const Scope& scope, const std::string& name) const;

  void readNode(const NodeProto& proto, Scope& scope, Region& region);
  /// Gives what Hookscope lacks to run it, if anything.
  std::string readArguments(const NodeProto& proto, const Scope& scope, Node& node);
  void bindOp(const NodeProto& proto, Node& node);
  std::string canonicalOf(const NodeProto& proto, const Node& node, const std::string& usual) const;
  void inferDTypes(const Node& node);
  void noteTraining(const Node& node);

  Region readBody(const NodeProto& proto, const char* attribute, const Scope& scope, size_t inputs, size_t outputs);
  void readScan(const NodeProto& proto, const Scope& scope, Node node, const NodeOrigin& origin, Region& region);
  ValueId addPlumbing(Region& region, const Node& owner, const NodeOrigin& origin, const std::vector<ValueId>& inputs,
                      ValueId output, std::function<Tensors(const Arguments&)> run);

  Value& value(ValueId id) const { return builder_.graph().values[id]; }
  /// The weight that the node's input is, or null.
  const Value* weightAt(const Node& node, size_t position) const;

  const ModelProto& proto_;
  GraphBuilder& builder_;
  Model& model_;
  bool isFromPaddle_;
  std::unordered_map<ValueId, std::string> foreignTypes_;
  std::unordered_map<ValueId, std::string> callOfProduct_;
  std::set<std::string> lacks_;
};

}  // namespace hookscope::onnx
