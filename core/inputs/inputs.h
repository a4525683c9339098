#pragma once

#include <vector>

#include "core/graph/model.h"
#include "core/inputs/input_spec.h"

namespace hookscope {

/// A copy of the array, so that saving the file again cannot change a run that is under way or on show.
Tensor readInputFile(const InputSpec& spec, const Value& input);

/// A tensor for each of the model's inputs, in their order and dtypes, checked against their shapes. An input
/// without a spec gets the model's example, or else a default that is valid and fits the sizes of the others.
Tensors resolveInputs(const Model& model, const std::vector<InputSpec>& specs);

}  // namespace hookscope
