#pragma once

#include "core/tensor/tensor.h"

/// Train-mode dropout. A dropped NaN or infinity gives NaN, as in PyTorch.
namespace hookscope::ops {

/// What shares one draw: an element, or all of one channel of one sample.
enum class DropUnit { Element, Channel };

/// True where an element stays. It broadcasts to `shape`.
Tensor keepMask(const Shape& shape, double p, uint64_t seed, DropUnit unit = DropUnit::Element);
/// `x * keep / (1 - p)`
Tensor dropOutside(const Tensor& x, const Tensor& keep, double p);
/// With a `p` of 0, `x` itself.
Tensor dropout(const Tensor& x, double p, uint64_t seed, DropUnit unit = DropUnit::Element);
/// For SELU networks: keeps the mean and the variance.
Tensor alphaDropout(const Tensor& x, double p, uint64_t seed, DropUnit unit = DropUnit::Element);

}  // namespace hookscope::ops
