#pragma once

#include "core/graph/graph.h"

namespace hookscope {

/// A text, image or sound as one input takes it.
struct Sample {
  Tensor values;
  /// For a sequence, a bool for each step, which is false for padding.
  Tensor isReal;
};

/// The length that a sequence takes along the input's last axis once it is padded. One that is too long is an Error.
int64_t paddedLength(const Value& input, int64_t length, std::string_view unit);

/// With the axes that the input has in front of one sample's, repeated as often as the model insists on.
Tensor batched(const Value& input, const Tensor& sample);

/// `count` steps from `first` on are real.
Tensor realSteps(int64_t length, int64_t first, int64_t count);

}  // namespace hookscope
