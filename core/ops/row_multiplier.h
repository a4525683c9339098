#pragma once

#include "core/tensor/tensor.h"

namespace hookscope::ops {

/// `rows × matrix + bias` in float32, again and again, with the results of matmulAdd(). A GEMM call costs more than
/// the product of a few rows with a small matrix, which is most of a recurrent model's work.
class RowMultiplier {
 public:
  /// Whether it has a kernel of its own for this product. Otherwise it calls matmulAdd().
  static bool isQuickFor(const Tensor& matrix, int64_t rows);

  /// The bias may be undefined.
  RowMultiplier(const Tensor& matrix, const Tensor& bias, int64_t rows);
  /// Both are row-major.
  void operator()(const float* in, float* out) const;

 private:
  bool isQuick_;
  Tensor matrix_;
  Tensor bias_;
  int64_t rows_;
};

}  // namespace hookscope::ops
