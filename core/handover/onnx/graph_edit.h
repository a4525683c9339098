#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "core/formats/onnx/proto.h"

namespace hookscope::onnx {

/// Hands out names that no node or value of a model has.
class NameSource {
 public:
  explicit NameSource(const GraphProto& graph);
  std::string fresh(const std::string& wanted);

 private:
  std::unordered_set<std::string> taken_;
};

class GraphEdit;

/// A tensor of the new graph. Its types are empty where they are not known, and it is then as the file has it.
struct Held {
  std::string name;
  std::optional<DType> dtype;
  std::optional<DType> fileType;
  bool isScalar = false;
  GraphEdit* owner = nullptr;
  /// If a cast widened it, what that cast read.
  const Held* narrow = nullptr;

  bool isCastable() const { return dtype && elementOf(*dtype) == Element::Float; }
};

/// One graph whose nodes are being put back one by one, with casts between them.
class GraphEdit {
 public:
  /// Takes the graph's nodes out. Its inputs and initializers are defined.
  GraphEdit(GraphProto& graph, GraphEdit* outer, NameSource& names);

  std::vector<NodeProto> takeNodes() { return std::move(waiting_); }
  void append(NodeProto node) { graph_.nodes.push_back(std::move(node)); }

  /// What stands for this name of the file, here or in a graph around this one.
  const Held& find(const std::string& name) const;
  const Held& define(Held held);
  const Held& addConstant(const std::string& wantedName, const Tensor& values);
  void rebind(const std::string& name, const Held& held) { current_[name] = &held; }
  /// The one value of a stored tensor.
  static std::optional<double> numberOf(const Held& held);

  /// It in that dtype, if it is a float. Each cast is made once, in the graph that has the tensor, so outside any loop
  /// that only reads it. A cast takes the module of its first `reader`.
  static const Held& as(const Held& held, std::optional<DType> dtype, const NodeProto* reader = nullptr);
  static const Held& as(const Held&& held, std::optional<DType> dtype, const NodeProto* reader = nullptr) = delete;
  bool isReadUncast(const Held& held) const { return readUncast_.contains(&held); }

  const Held& output(size_t position) const { return find(graph_.outputs[position].name); }
  /// Gives the outputs these dtypes. Drops the casts that nothing reads, and stores a weight in the one dtype that it
  /// is read in.
  void finish(const std::vector<std::optional<DType>>& outputTypes);

 private:
  const Held& addCast(const Held& held, DType dtype, const NodeProto* reader);
  void keepOutputNames(const Names& names);
  void dropUnreadCasts();
  void foldCastsOfWeights();
  void updateDescriptions();

  GraphProto& graph_;
  GraphEdit* outer_;
  NameSource& names_;
  std::vector<NodeProto> waiting_;
  /// By their names in the new graph.
  std::map<std::string, Held> defined_;
  std::unordered_map<std::string, const Held*> current_;
  std::map<std::pair<std::string, DType>, const Held*> casts_;
  std::set<const Held*> readUncast_;
};

}  // namespace hookscope::onnx
