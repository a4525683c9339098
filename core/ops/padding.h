#pragma once

#include "core/tensor/tensor.h"

namespace hookscope::ops {

enum class PadMode { Constant, Reflect, Replicate, Circular };

/// How much is added at each end of an axis. A negative amount cuts.
struct Margin {
  int64_t before = 0;
  int64_t after = 0;
};

/// The margins are those of the last axes, in their order. `value` fills in the constant mode, and is 0 if undefined.
Tensor pad(const Tensor& x, const std::vector<Margin>& margins, PadMode mode = PadMode::Constant,
           const Tensor& value = {});

}  // namespace hookscope::ops
