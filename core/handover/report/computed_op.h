#pragma once

#include "core/graph/graph.h"

namespace hookscope::report {

/// One call of an op as it ran. Its tensors are off the tape, so Tensor::isSameAs tells which op fed which.
struct ComputedOp {
  const Node* node = nullptr;
  /// Before the casts, and as the kernel got them.
  Object args;
  Object kwargs;
  Object castArgs;
  Object castKwargs;
  Tensors results;
};

}  // namespace hookscope::report
