#pragma once

#include <functional>
#include <memory>

#include "core/analysis/views/arrangement.h"
#include "core/analysis/views/structure.h"
#include "core/engine/control.h"
#include "core/session/session.h"

namespace hookscope::views {

/// How one output number depends on one row of an input: by token, by pixel as [height, width], or else by element.
struct Saliency {
  /// The gradient's norm over a token's embedding, or its largest magnitude over a pixel's colours.
  Tensor magnitude;
  /// The sum of gradient times value, over the same.
  Tensor timesInput;
};

struct SaliencyRequest {
  Source source;
  Target target;
  Shape outputShape;
  std::shared_ptr<RunControl> control;
  std::function<void(double)> progress;  ///< From 0 to 1. May be empty.
};

/// Runs a copy of the session, with its inputs, weights, precision and editing hooks, and the target for its loss.
/// A run that fails or is cancelled, or a gradient that does not arrive, is an Error.
Saliency saliencyOf(const std::shared_ptr<const Model>& model, Session session, const SaliencyRequest& request);

/// The mean over a square around each pixel of a [height, width] map, of about a 25th of its side.
Tensor smoothed(const Tensor& map);

}  // namespace hookscope::views
