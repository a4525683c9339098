#pragma once

#include <string>

#include "core/tensor/tensor.h"

namespace hookscope::ops {

/// All steps of an LSTM with the usual activations, in float32. Its results are, bit for bit, those of the same
/// steps taken op by op.
struct LstmSteps {
  Tensor inputs;  ///< [steps, batch, 4 × size], with the input weight applied. No size is 0.
  Tensor hidden;  ///< [batch, size]
  Tensor cell;
  Tensor weight;          ///< [4 × size, size]
  Tensor bias;            ///< May be undefined.
  std::string gateOrder;  ///< An order of `ifgo`.
  bool isReversed = false;

  /// The hidden state after each iteration, and then the last cell state: [steps + 1, batch, size].
  Tensor run() const;
};

}  // namespace hookscope::ops
