#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/files.h"
#include "core/graph/builder.h"
#include "core/tensor/stored_tensor.h"

/// ONNX's messages as plain structs, with only the fields that Hookscope uses. `encoded` is the whole message
/// in the mapped file, from which a writer copies the others.
namespace hookscope::onnx {

using Names = std::vector<std::string>;
/// Versions by domain. The default domain is the empty one.
using Opsets = std::map<std::string, int64_t>;

/// Empty for an element type that Hookscope does not compute in.
std::optional<DType> dtypeOf(int64_t code);
std::string dtypeNameOf(int64_t code);

struct TensorProto {
  std::string name;
  /// Points into the mapped file where it can. Integers of 4 and 2 bits are widened to 8.
  StoredTensor stored;
  std::string foreignType;  ///< The name of its element type, if that is none of Hookscope's.
  bool isWidened = false;
  bool wasNode = false;  ///< The file has it as a Constant node.
  std::string_view encoded;
};

struct ValueProto {
  std::string name;
  std::optional<DType> dtype;
  std::optional<std::vector<Dimension>> shape;
  std::string foreignType;  ///< As for a tensor, or `sequence`, `map` or `optional`.
  std::string_view encoded;
};

struct GraphProto;

struct Attribute {
  std::string name;
  Operand value;  ///< A number, text or a list of them.
  std::optional<TensorProto> tensor;
  std::vector<GraphProto> graphs;
  std::string reference;  ///< In a function, the caller's attribute that it stands for.
  std::string_view encoded;
};

struct NodeProto {
  std::string name;
  std::string type;
  std::string domain;
  std::string overload;
  Names inputs;  ///< An empty name is an omitted one, here and in `outputs`.
  Names outputs;
  std::vector<Attribute> attributes;
  std::map<std::string, std::string> metadata;
  std::string_view encoded;

  // The rest is worked out after parsing.
  int64_t opset = 0;
  std::vector<CallScope> calls;
  /// It is shape arithmetic whose result crosses a call's boundary, and is no argument or result of that call.
  bool sharesSizes = false;

  const Attribute* attribute(std::string_view key) const;
  /// Its inputs, and the outer names that its subgraphs read.
  Names reads() const;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueProto> inputs;
  std::vector<ValueProto> outputs;
  std::vector<ValueProto> described;
  std::string_view encoded;
};

struct FunctionProto {
  std::string name;
  std::string domain;
  std::string overload;
  Names inputs;
  Names outputs;
  std::vector<Attribute> defaults;
  std::vector<NodeProto> nodes;
  Opsets opsets;
};

struct ModelProto {
  int64_t irVersion = 0;
  std::string producer;
  Opsets opsets;
  GraphProto graph;
  std::vector<FunctionProto> functions;
  std::vector<std::shared_ptr<const MappedFile>> dataFiles;
  std::string_view encoded;
};

/// Also maps the external data, which must lie in the model's folder.
ModelProto parseModel(const MappedFile& file);

/// Calls `visit(graph)` on a graph, then on those inside its nodes.
template <class AnyGraph, class Visit>
void forEachGraph(AnyGraph& graph, const Visit& visit) {
  visit(graph);
  for (auto& node : graph.nodes) {
    for (auto& attribute : node.attributes) {
      for (auto& inner : attribute.graphs) forEachGraph(inner, visit);
    }
  }
}

}  // namespace hookscope::onnx
