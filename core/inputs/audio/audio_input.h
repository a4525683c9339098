#pragma once

#include "core/base/files.h"
#include "core/inputs/sample.h"

namespace hookscope {

/// The sound as a waveform or as Whisper's features, by the preprocessor_config.json that comes with the model.
Sample audioSample(const Path& model, const Value& input, const Path& file);

}  // namespace hookscope
