#pragma once

#include <map>

#include "core/engine/run.h"

namespace hookscope::engine {

/// A tensor, and the gradient that the backward pass starts it with.
struct Seed {
  Tensor tensor;
  Tensor gradient;
};

/// Walks the tape back, with gradient hooks, casts and stops. Gives the gradients of the kept and the trained inputs
/// and parameters by site, as the hooks left them; one that no gradient reached is absent.
std::map<SiteId, Tensor> runBackward(Run& run, const std::vector<Seed>& seeds);

}  // namespace hookscope::engine
