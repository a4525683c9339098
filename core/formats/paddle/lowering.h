#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "core/formats/paddle/op_table.h"

namespace hookscope::paddle {

/// Turns a program's blocks into regions, and each write to a variable into a new value.
class Lowering {
 public:
  Lowering(const Program& program, GraphBuilder& builder);

  /// An input or a weight, which goes by `shownName`.
  ValueId defineInput(const std::string& variable, const std::string& shownName, ValueRole role);
  /// Fills the graph's main region, once all inputs and weights are defined.
  void lowerProgram();

  /// The value with this id in a PIR file, or kNone if it has not become one.
  ValueId valueWithId(const std::string& id) const;
  const std::map<NodeId, std::string>& holders() const { return holders_; }
  bool isTraining() const { return isTraining_; }
  /// The `recurrent` ops.
  const std::vector<NodeId>& recurrentNodes() const { return recurrentNodes_; }

 private:
  /// A block while it is lowered, with the value that each variable it has written now holds.
  struct Scope {
    const Block& block;
    Region& region;
    Scope* outer = nullptr;
    std::unordered_map<std::string, ValueId> values;
  };

  void findFoldedConstants();
  void lowerOps(Scope& scope);
  void lowerOp(const FileOp& op, Scope& scope);
  void lowerPlainOp(const FileOp& op, Node node, Scope& scope);
  Operand operandFor(const Slot& slot, Scope& scope);
  bool cutsGradient(const FileOp& op, const BoundOp& bound, const Scope& scope) const;
  void fitResults(const FileOp& op, Node& node);

  void lowerIf(const FileOp& op, Node node, Scope& scope);
  void lowerConditionalBlock(const FileOp& op, Node node, Scope& scope);
  void lowerWhile(const FileOp& op, Node node, Scope& scope);
  void lowerRecurrent(const FileOp& op, Node node, Scope& scope);
  Region lowerBranch(const Block& block, const Names& changed, Scope& scope);
  ValueId bindInput(Scope& body, const std::string& name);
  static Names changedBy(const FileOp& op, const Scope& scope);

  static const Variable& declaration(const std::string& name, const Scope& scope);
  static ValueId find(const std::string& name, const Scope& scope);
  ValueId read(const std::string& name, Scope& scope);
  /// An empty tensor stands for what has not been written yet.
  ValueId readOrEmpty(const std::string& name, Scope& scope);
  void write(const Names& names, Node& node, Scope& scope);
  NodeId add(const FileOp& op, Node node, Scope& scope);
  /// A node that the file does not have, with one result.
  ValueId addHidden(const std::string& purpose, std::function<Tensor(const Arguments&)> run,
                    const std::vector<ValueId>& args, Scope& scope);

  const Program& program_;
  GraphBuilder& builder_;
  Region main_;
  Scope top_;
  /// Constants that only stand for attributes, and so become kwargs.
  std::unordered_map<std::string, Operand> folded_;
  std::set<std::string> everRead_;
  std::unordered_map<std::string, int> writeCounts_;
  std::unordered_map<std::string, int> writesSoFar_;
  std::unordered_map<std::string, int> opCounts_;
  std::unordered_map<std::string, ValueId> firstValues_;
  std::map<NodeId, std::string> holders_;
  std::vector<NodeId> recurrentNodes_;
  bool trustsGradientFlags_ = false;
  bool isTraining_ = false;
};

}  // namespace hookscope::paddle
