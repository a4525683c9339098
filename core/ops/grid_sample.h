#pragma once

#include "core/ops/resize.h"

namespace hookscope::ops {

/// What lies outside an image.
enum class Outside { Zeros, Border, Reflection };

/// Reads `x`, [batch, channels, sizes…], at the points of `grid`, [batch, places…, axes]. A point lists the last axis
/// first. -1 and 1 are the outer edges of the image, or with `alignCorners` the centers of its outer elements.
Tensor gridSample(const Tensor& x, const Tensor& grid, Interpolation interpolation, Outside outside, bool alignCorners);

/// The points of images of `shape`, moved by `transforms`, [batch, axes, axes + 1].
Tensor affineGrid(const Tensor& transforms, const Shape& shape, bool alignCorners);

}  // namespace hookscope::ops
