#pragma once

#include "core/ops/window.h"

/// All use of oneDNN, whose API differs between versions 2 and 3. Tensors are float32 and not empty,
/// and no gradient is recorded.
namespace hookscope::ops::onednn {

/// Rows, or columns if `isTransposed`, that lie `pitch` elements apart.
struct Matrix {
  const float* data;
  int64_t pitch;
  bool isTransposed;
};

/// out[rows, columns] = a[rows, depth] b[depth, columns], added to what `out` holds if `accumulate`.
void multiply(Matrix a, Matrix b, float* out, int64_t rows, int64_t columns, int64_t depth, bool accumulate);

/// `x weightᵀ + bias` for a matrix `x`, with the weight's later axes read as one. GEMM packs its operands on every
/// call, so this is a 1×1 convolution, which takes packed weights.
Tensor multiplyByWeight(const Tensor& x, const Tensor& weight, const Tensor& bias);

/// One convolution over one to three axes, in PyTorch's order of axes.
struct Convolution {
  Shape input;
  Shape weight;
  Shape output;
  Window window;
  int64_t groups = 1;
};

/// Without AVX-512, oneDNN's kernel for wide windows over many channels runs at half the speed of its 1×1 kernel.
bool isSlowOnWideWindows();

/// Images may have any strides, and come back channels-last. A weight is reshaped to the convolution's,
/// and stays packed in the Cache.
Tensor convolve(const Convolution& convolution, const Tensor& x, const Tensor& weight, const Tensor& bias);
Tensor inputGradient(const Convolution& convolution, const Tensor& grad, const Tensor& weight);
Tensor weightGradient(const Convolution& convolution, const Tensor& grad, const Tensor& x);

}  // namespace hookscope::ops::onednn
