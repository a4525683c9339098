#pragma once

#include "core/tensor/tensor.h"

/// No axes means all axes.
namespace hookscope::ops {

Tensor sum(const Tensor& x, const Ints& axes = {}, bool keepAxes = false);
Tensor mean(const Tensor& x, const Ints& axes = {}, bool keepAxes = false);
Tensor prod(const Tensor& x, const Ints& axes = {}, bool keepAxes = false);
/// Ties share the gradient evenly.
Tensor amax(const Tensor& x, const Ints& axes = {}, bool keepAxes = false);
Tensor amin(const Tensor& x, const Ints& axes = {}, bool keepAxes = false);
/// Over all axes. Unlike amax() and amin(), whose gradient is then all NaN, NaNs share the gradient.
Tensor max(const Tensor& x);
Tensor min(const Tensor& x);
Tensor all(const Tensor& x, const Ints& axes = {}, bool keepAxes = false);
Tensor any(const Tensor& x, const Ints& axes = {}, bool keepAxes = false);
/// The divisor is the count less `correction`.
Tensor variance(const Tensor& x, const Ints& axes, double correction, bool keepAxes = false);
Tensor standardDeviation(const Tensor& x, const Ints& axes, double correction, bool keepAxes = false);
Tensor logSumExp(const Tensor& x, const Ints& axes = {}, bool keepAxes = false);
Tensor vectorNorm(const Tensor& x, double order, const Ints& axes = {}, bool keepAxes = false);

/// Undoes broadcasting from `shape`. Gives back `x` itself if it has that shape.
Tensor sumToShape(const Tensor& x, const Shape& shape);

}  // namespace hookscope::ops
