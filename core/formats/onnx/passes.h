#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/formats/onnx/proto.h"

/// What happens to a parsed model before its nodes are read, in this order.
namespace hookscope::onnx {

/// Names every node and gives it its opset, inlines functions, turns constants into initializers and sorts each
/// graph so that a value is computed before it is read.
void normalize(ModelProto& model);
/// As much of that as leaves the model valid ONNX, to be written again.
void makeExplicit(ModelProto& model);

bool isFromPaddle(const ModelProto& model);

/// What the exporter left of one node's place in the user's model.
struct ModuleTrace {
  /// The paths of the modules that were being called, outermost first, without the root.
  Names paths;
  bool isKnown = false;
  /// Which call of the innermost module it belongs to, if the file counts them.
  std::optional<int> repeat;
  /// The same for this op in every call of its module.
  std::string likeness;
  /// Two such ops in a row are two calls of the module, and not one call that does the same twice.
  bool isWholeCall = false;
};

/// Recovers modules from the names and metadata of either PyTorch exporter, or of paddle2onnx.
class ModuleNames {
 public:
  ModuleNames(const ModelProto& model, GraphBuilder& builder);

  /// One for each node. Modules and their classes are declared to the builder.
  std::vector<ModuleTrace> trace(const GraphProto& graph);

 private:
  ModuleTrace fromScopes(const NodeProto& node);
  ModuleTrace fromName(const NodeProto& node);
  bool isRepeatOf(const std::string& path, const std::string& first, const std::string& weights) const;
  /// By the weight's name, or by its numbers if it has lost that.
  bool readsWeightOf(const NodeProto& node, const std::string& path) const;
  std::vector<ModuleTrace> fromPaddleNames(const GraphProto& graph);
  /// Equal for nodes that read equal weights, whatever their names. Empty if it reads none.
  std::string weightsOf(const NodeProto& node) const;

  GraphBuilder& builder_;
  bool isFromPaddle_;
  std::map<std::string, const TensorProto*> initializers_;
  /// By the path of each module seen so far, the weights that its own nodes read.
  std::unordered_map<std::string, Names> seen_;
  std::unordered_map<std::string, std::pair<std::string, int>> innermost_;
};

/// Gives each node its module calls, and reorders the nodes so that those of one call stand together.
void arrangeCalls(ModelProto& model, GraphBuilder& builder);

}  // namespace hookscope::onnx
