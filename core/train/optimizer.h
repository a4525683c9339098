#pragma once

#include <vector>

#include "core/tensor/tensor.h"
#include "core/train/train_spec.h"

namespace hookscope {

/// SGD or AdamW for one parameter, as PyTorch and Paddle both define them.
class Optimizer {
 public:
  explicit Optimizer(const TrainSpec& spec) : spec_(spec) {}

  /// The parameter after one step, in float32 unless it is float64.
  Tensor step(const Tensor& parameter, const Tensor& gradient);

 private:
  template <class T>
  void update(const T* parameter, const T* gradient, T* result, int64_t count);

  TrainSpec spec_;
  int64_t steps_ = 0;
  /// The running mean of the gradient, and AdamW's of its square.
  Tensor mean_;
  Tensor meanSquare_;
};

}  // namespace hookscope
