#pragma once

#include "core/ops/selection.h"

/// Writes that put() alone does not cover. Like it, they give a changed copy of `x`, in its dtype.
namespace hookscope::ops {

/// The part of `source` that a scatter with these indices reads: it may be larger than they are, or 0-d.
Tensor scatterSource(const Tensor& source, const Tensor& indices);
/// As put(), but what `x` holds in the selected places is left out.
Tensor putWithoutOwn(const Tensor& x, const Selection& selection, const Tensor& values, Combine combine);
/// Each selected place gets the mean of what arrives there, with or without what it held.
Tensor putMean(const Tensor& x, const Selection& selection, const Tensor& values, bool includeOwn);

Tensor maskedFill(const Tensor& x, const Tensor& mask, const Tensor& value);
/// The masked elements take the elements of `source`, both in row-major order.
Tensor maskedScatter(const Tensor& x, const Tensor& mask, const Tensor& source);

}  // namespace hookscope::ops
