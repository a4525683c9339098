#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/bytes.h"
#include "core/graph/builder.h"

/// A Paddle program as its file has it, in one form for PIR and legacy files. Ops read and write variables by name,
/// and may write one many times.
namespace hookscope::paddle {

using Names = std::vector<std::string>;

/// Blocks nest no deeper, so they may be walked recursively.
constexpr int kMostNesting = 64;

struct Variable {
  enum class Kind : uint8_t { Tensor, TensorArray, Bookkeeping };
  Kind kind = Kind::Tensor;
  std::optional<DType> dtype;
  std::optional<Ints> shape;  ///< -1 for a size that is not known.
  bool isPersistable = false;
  bool stopsGradient = false;
};

/// One operand or result of an op.
struct Slot {
  std::string name;  ///< Empty in PIR, where the position counts.
  Names variables;   ///< Empty if it is absent.
  bool isList = false;
};

struct Block;

struct FileOp {
  std::string type;       ///< As the file spells it: `pd_op.matmul`, `matmul_v2`.
  std::string plainType;  ///< Without the dialect.
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  Operand attributes = Operand::dict();
  std::vector<Block> blocks;
  bool isInPlace = false;
  std::string id;          ///< In PIR, that of its first result: `%12`.
  std::string structName;  ///< The classes of the layers around it: `/Encoder/Linear_1/`.
  std::vector<SourceLine> source;

  // The rest is not in the program, and is worked out from it or from the files beside it.
  std::vector<CallScope> calls;
  /// For an op outside any known call, the module that it must belong to.
  std::string holder;
  /// The exporter added it only to give a tensor a second name.
  bool isAlias = false;
  /// The id of the value whose dtype its result takes, as in `x.astype(y.dtype)`.
  std::string dtypeSource;

  /// The variables in a legacy slot; none if there is no such slot.
  Names input(std::string_view slot) const;
  Names output(std::string_view slot) const;
  /// An attribute that is a list of texts.
  Names texts(std::string_view attribute) const;
  bool flag(std::string_view attribute, bool fallback = false) const;
};

struct Block {
  /// Those declared here. A write to any other changes the variable of a block further out.
  std::map<std::string, Variable> variables;
  Names arguments;
  std::vector<FileOp> ops;
  Names yields;
};

struct Program {
  bool isLegacy = false;
  std::string format;  ///< For people.
  /// It declares the inputs and all persistable variables.
  Block main;
  Names inputs;
  Names outputs;
  /// Other names of a variable: PIR gives each result of an in-place op one.
  std::map<std::string, std::string> synonyms;
};

Program parsePir(const Bytes& bytes);
Program parseLegacy(const Bytes& bytes);
/// The dtype and shape in a protobuf `TensorDesc`.
Variable parseTensorDescription(std::string_view bytes);

/// Calls `visit(op)` for each op in running order, with those of an op's blocks after its own. Blocks may be const.
template <class AnyBlock, class Visit>
void forEachOp(AnyBlock& block, const Visit& visit) {
  for (auto& op : block.ops) {
    visit(op);
    for (auto& inner : op.blocks) forEachOp(inner, visit);
  }
}

}  // namespace hookscope::paddle
