#pragma once

#include "core/graph/graph.h"
#include "core/inputs/input_spec.h"

namespace hookscope {

/// The picture resized, cropped and normalised: by the user's own settings, else by the model's
/// preprocessor_config.json, else as for ImageNet.
Tensor imageSample(const Path& model, const Value& input, const Path& file, const ImageSettings& own = {});

}  // namespace hookscope
