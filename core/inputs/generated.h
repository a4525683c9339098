#pragma once

#include <string>

#include "core/graph/model.h"

namespace hookscope {

/// `normal` or `uniform` in [0, 1). An integer input gets valid ids instead, and a bool input coin tosses.
/// The same seed gives the same values everywhere.
Tensor randomInput(const Model& model, ValueId input, const Shape& shape, const std::string& distribution,
                   uint64_t seed);

/// Values on which the model should run: a mask that hides nothing, positions in order, valid ids, normal floats.
Tensor defaultInput(const Model& model, ValueId input, const Shape& shape, uint64_t seed);

/// A mask that hides the steps that are not real, in the way that this input does: by zeros, by true, or by adding.
Tensor maskInput(const Model& model, ValueId input, const Tensor& isReal);

}  // namespace hookscope
