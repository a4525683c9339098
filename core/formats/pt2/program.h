#pragma once

#include <string>
#include <unordered_map>

#include "core/formats/pt2/aliasing.h"
#include "core/formats/pt2/schema.h"
#include "core/graph/builder.h"

namespace hookscope::pt2 {

/// Reads the nodes and module calls of `model.json` into a GraphBuilder.
class ProgramReader {
 public:
  ProgramReader(const Json& program, GraphBuilder& builder);

  /// A value with the dtype and shape that the main graph declares under `nameInGraph`.
  ValueId defineInput(const std::string& nameInGraph, const std::string& name, ValueRole role);
  /// Makes nodes that read `nameInGraph` read an existing value.
  void redirect(const std::string& nameInGraph, ValueId value) { main_.names[nameInGraph] = value; }
  Operand operand(const Json& argument) const { return operandIn(main_, argument); }
  ValueId valueNamed(const std::string& nameInGraph) const;

  void readNodes();
  /// `inputs` and `outputs` are the model's own, flattened.
  void readSignatures(const std::vector<Operand>& inputs, const std::vector<Operand>& outputs);

  const AliasFacts& aliasFacts() const { return aliasFacts_; }
  bool isTraining() const { return isTraining_; }

 private:
  /// A graph's own names, and the Python context that its nodes run in.
  struct Scope {
    const Json* graph = nullptr;
    std::unordered_map<std::string, ValueId> names;
    bool noGradient = false;
    std::optional<DType> autocast;
    bool autocastOnCpu = false;

    /// For a graph inside this one, which has the same context and names of its own.
    Scope around(const Json* inner) const { return {inner, {}, noGradient, autocast, autocastOnCpu}; }
  };

  Operand operandIn(const Scope& scope, const Json& argument) const;
  ValueId define(Scope& scope, const std::string& name);
  /// Binds the names in a list of arguments to `values`, in order.
  static void bindNames(const Json& arguments, const std::vector<ValueId>& values, Scope& scope);
  void readGraph(Scope& scope, Region& region);
  void readNode(const Json& json, Scope& scope, Region& region);
  void readArguments(const Json& json, const Scope& scope, Node& node) const;
  void readOutputs(const Json& json, Scope& scope, Node& node);
  void noteAliasing(const Node& node, NodeId id);

  NodeOrigin readOrigin(const Json& json);
  void readTracepoint(const Json& json, Scope& scope);

  void inlineWrapper(const Json& json, Scope& scope, Region& region);
  Region readBranch(const Json& argument, const Scope& outer, const std::vector<ValueId>& operands);
  void readCondition(const Json& inputs, const Scope& outer, Node& node);
  void readWhileLoop(const Json& inputs, const Scope& outer, Node& node);
  std::vector<ValueId> graphOutputs(const Scope& scope) const;

  const Json& program_;
  GraphBuilder& builder_;
  Scope main_;
  AliasFacts aliasFacts_;
  /// The values that were not row-major at export.
  std::unordered_set<ValueId> strided_;
  std::unordered_map<std::string, int> unnamedCounts_;
  /// A call's flat arguments or results, by its key and which of the two.
  std::unordered_map<std::string, std::vector<Operand>> tracepoints_;
  bool isTraining_ = false;
};

}  // namespace hookscope::pt2
