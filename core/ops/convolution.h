#pragma once

#include "core/ops/window.h"

/// Images are [batch, channels, sizes…], or lack the batch axis. The window's kernel size is the weight's, and the
/// bias may be undefined. Results are strided channels-last, which the next convolution reads without a copy.
namespace hookscope::ops {

/// The weight is [output channels, input channels / groups, kernel…].
Tensor convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, const Window& window, int64_t groups = 1);

/// The weight is [input channels, output channels / groups, kernel…]. Padding is cut from the result,
/// and `outputPadding` added at its end.
Tensor transposedConvolution(const Tensor& x, const Tensor& weight, const Tensor& bias, const Window& window,
                             const Ints& outputPadding = {}, int64_t groups = 1);

/// `window`, completed with the kernel size of `weight`.
Window windowOf(const Tensor& weight, Window window);

}  // namespace hookscope::ops
