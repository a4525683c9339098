#pragma once

#include <vector>

#include "core/tensor/tensor.h"

namespace hookscope::ops {

enum class Interpolation { Nearest, Linear, Cubic };

/// Which point of the input an output element stands for.
enum class Alignment {
  Centers,  ///< Elements are cells, and the outer edges meet: `align_corners=False` and `nearest-exact`.
  Corners,  ///< The first and last elements meet: `align_corners=True`.
  Starts,   ///< The first elements meet, and the rest follow by the scale: `nearest`.
};

struct Resizing {
  Interpolation interpolation = Interpolation::Nearest;
  Alignment alignment = Alignment::Starts;
  bool antialias = false;
  /// One factor an axis, which then places the samples instead of the ratio of sizes. 0 or none means that ratio.
  std::vector<double> scales;
};

/// Gives the last axes these sizes.
Tensor resize(const Tensor& x, const Shape& sizes, const Resizing& resizing);

/// One output element along an axis, as a weighted sum of input elements.
struct Tap {
  int64_t index;
  double weight;
};
using Taps = std::vector<Tap>;
/// The axis gets one element for each item of `outputs`.
Tensor resampleAxis(const Tensor& x, int64_t axis, const std::vector<Taps>& outputs);

}  // namespace hookscope::ops
