#pragma once

#include "core/graph/graph.h"
#include "core/inputs/image/picture.h"

namespace hookscope {

/// The picture as the input sees it: resized and cropped, but not yet normalised.
Picture framedPicture(const Path& model, const Value& input, const Path& file);

/// That picture's values, by the preprocessor_config.json that comes with the model, or else as for ImageNet.
Tensor imageSample(const Path& model, const Value& input, const Path& file);

}  // namespace hookscope
