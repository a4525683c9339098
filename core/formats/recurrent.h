#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/graph/builder.h"

namespace hookscope {

/// A recurrent op, as a format describes it. Its functions are handed the node's arguments, with 16-bit floats
/// widened, and are written with core/ops so that gradients reach the weights.
struct Recurrence {
  enum class Cell : uint8_t { Lstm, Gru, Tanh, Relu };
  using Activation = std::function<Tensor(const Tensor&)>;

  struct Direction {
    bool isReversed = false;
    /// Of the gates (a plain cell's only one), the candidate and an LSTM's output. A null one is the usual one.
    std::array<Activation, 3> activations;
  };

  struct Input {
    Tensor steps;    ///< [steps, batch, features]
    Tensor lengths;  ///< [batch], or undefined. Past its length a row keeps its state and gives zeros.
  };

  /// One direction of one layer. All but the first two may be undefined.
  struct Pass {
    Tensor inputWeight;   ///< [gates × size, features]
    Tensor hiddenWeight;  ///< [gates × size, size]
    Tensor inputBias;     ///< [gates × size]
    Tensor hiddenBias;
    Tensor hidden;      ///< [batch, size]: the state to start from.
    Tensor cell;        ///< Likewise, for an LSTM.
    Tensor projection;  ///< [smaller size, size]: an LSTM's `proj_size`.
    Tensor peepholes;   ///< [3 × size]: for an LSTM's input, output and forget gates.
  };

  struct Output {
    Tensor steps;   ///< The last layer's, as [steps, batch, directions × size].
    Tensor hidden;  ///< [layers × directions, batch, size]
    Tensor cell;    ///< Likewise, for an LSTM.
  };

  Cell cell = Cell::Lstm;
  /// How the weights stack the gates: an order of `ifgo` (g is the candidate) or of `rzn`. Empty means those.
  std::string gateOrder;
  int layers = 1;
  std::vector<Direction> directions{Direction{}};
  /// A GRU's reset gate scales the product with the hidden weight, as in PyTorch, and not the state before it.
  bool resetsAfterProduct = true;
  /// An LSTM's forget gate is one less its input gate.
  bool couplesGates = false;
  double clip = 0;     ///< If positive, it bounds what each gate's activation is handed.
  double dropout = 0;  ///< Between layers.

  std::function<Input(const Arguments&)> input;
  std::function<Pass(const Arguments&, int layer, int direction)> pass;
  /// The node's results. One that is undefined or missing becomes an empty tensor.
  std::function<Tensors(const Arguments&, const Output&)> output;
};

/// PyTorch's names, in the order of Recurrence::Cell.
constexpr std::array<std::string_view, 4> kRecurrentOps{"lstm", "gru", "rnn_tanh", "rnn_relu"};

/// Makes `node`, which has its name, arguments and outputs and is not yet added, a composite with a loop for each
/// pass. Its inner ops are `input`, once, and at each step `gates`, `candidate` (GRU), `cell` (LSTM) and `hidden`.
/// Later layers add `_l1`, `_l2`, … to those names, and a second direction `_reverse`.
void expandRecurrence(Node& node, GraphBuilder& builder, const Recurrence& recurrence);

}  // namespace hookscope
