#pragma once

#include "core/tensor/tensor.h"

namespace hookscope::ops {

/// Connectionist temporal classification. Each list has one length a sample.
struct Ctc {
  Ints frameCounts;
  Ints targetLengths;
  int64_t blank = 0;
  bool zeroInfinity = false;  ///< A target that cannot be spelt in its frames has a gradient of 0, and not NaN.
};

struct CtcLoss {
  Tensor losses;    ///< One a sample.
  Tensor logAlpha;  ///< [batch, frames, 2 × longest target + 1]: the forward probabilities.
};

/// The log-probabilities are [frames, batch, classes]; the targets are padded rows, or joined into one.
/// As in PyTorch, the gradient is right only if the log-probabilities come from a log-softmax.
CtcLoss ctcLoss(const Tensor& logProbabilities, const Tensor& targets, const Ctc& settings);

}  // namespace hookscope::ops
