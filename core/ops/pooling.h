#pragma once

#include <optional>

#include "core/ops/window.h"

/// Pooling over the last one to three axes. A channels-last input gives a channels-last result.
namespace hookscope::ops {

struct Pooling {
  int axes = 2;
  Window window;
  bool roundUp = false;  ///< `ceil_mode`
};

struct Maxima {
  Tensor values;
  Tensor indices;  ///< Row-major within the pooled axes: the first of equal values, or the last NaN.
};

/// A NaN in a window is its maximum.
Tensor maxPool(const Tensor& x, const Pooling& pooling);
Maxima maxPoolWithIndices(const Tensor& x, const Pooling& pooling);
/// The divisor counts the padding or not, unless it is given.
Tensor averagePool(const Tensor& x, const Pooling& pooling, bool countsPadding, std::optional<int64_t> divisor = {});

Maxima adaptiveMaxPool(const Tensor& x, const Shape& sizes);
Tensor adaptiveAveragePool(const Tensor& x, const Shape& sizes);

/// Zeros of the given last sizes, with the values of `x` at the indices that max pooling gave.
Tensor maxUnpool(const Tensor& x, const Tensor& indices, const Shape& sizes);

}  // namespace hookscope::ops
