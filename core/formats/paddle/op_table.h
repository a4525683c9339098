#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/formats/paddle/program.h"

namespace hookscope::paddle {

/// One op, as both formats spell it. Its node's arguments go by their PIR names.
struct OpSpelling {
  struct Argument {
    enum class Kind : uint8_t {
      Tensor,
      /// An attribute that PIR hands over as an operand.
      MutableAttribute,
      Attribute,
    };
    Kind kind = Kind::Tensor;
    std::string name;
    /// The slots and attributes that a legacy file may have it in, the strongest first.
    Names legacyNames;
  };
  struct Result {
    std::string legacySlot;
    size_t position = 0;  ///< In PIR.
  };

  std::vector<Argument> arguments;
  std::vector<Result> results;
  /// For a plain op.
  std::shared_ptr<const Op> op;
  /// For a composite one: gives the node its body.
  std::function<void(Node&, GraphBuilder&)> expand;
};

/// Paddle's ops, each in terms of core/ops. An entry's spelling is a line of words:
///
///     matmul/matmul_v2   Its PIR names, then its legacy ones, with commas between. No slash: the same in both.
///     x                  A tensor or a list of them. These and the next kind are PIR's operands, in order.
///     *axis              An attribute that is an operand in PIR.
///     .keepdim           An attribute. It needs listing only to give it legacy names.
///     =keep_dim          After any of the three: a legacy slot or attribute. Letter case and `_` do not count.
///     >Out               A result's legacy slot; `>Y@19` gives its place in PIR too. The default is `>Out`.
///     ~linear            PyTorch's name for the op, if not the first of its names.
class OpTable {
 public:
  /// `run` returns a Tensor or Tensors.
  template <class Run>
  void add(std::string_view spelling, Run run) {
    if constexpr (std::is_same_v<std::invoke_result_t<Run, const Arguments&>, Tensors>) {
      addMany(spelling, run);
    } else {
      addOne(spelling, run);
    }
  }
  void addComposite(std::string_view spelling, std::function<void(Node&, GraphBuilder&)> expand);

  /// Null if there is none. PIR's `add_` is found under `add`.
  const OpSpelling* find(const FileOp& op, bool isLegacy) const;
  const auto& pirOps() const { return pir_; }
  const auto& legacyOps() const { return legacy_; }

 private:
  using Entries = std::map<std::string, std::shared_ptr<const OpSpelling>, std::less<>>;

  void addOne(std::string_view spelling, std::function<Tensor(const Arguments&)> run);
  void addMany(std::string_view spelling, std::function<Tensors(const Arguments&)> run);
  void insert(std::string_view spelling, Op op, std::function<void(Node&, GraphBuilder&)> expand);

  Entries pir_;
  Entries legacy_;
};

const OpTable& opTable();

/// An op's operands, attributes and results under the names of its spelling.
struct BoundOp {
  struct Input {
    std::string name;
    const Slot* slot;
    bool isAttribute;
  };
  /// Null if Hookscope does not know the op, or one of its operands. All then have the names in the file.
  const OpSpelling* spelling = nullptr;
  std::vector<Input> inputs;
  Operand attributes = Operand::dict();
  Names results;
};
BoundOp bindOp(const FileOp& op, bool isLegacy);
/// As if the op were not known.
BoundOp bindAsSpelled(const FileOp& op);

}  // namespace hookscope::paddle
