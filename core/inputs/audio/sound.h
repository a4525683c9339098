#pragma once

#include <vector>

#include "core/base/files.h"
#include "core/tensor/tensor.h"

namespace hookscope {

/// The mean of the file's channels, from -1 to 1, at `rate` samples a second.
std::vector<float> readSound(const Path& file, int64_t rate);

struct MelSettings {
  int64_t rate = 0;
  int64_t bands = 0;
  int64_t window = 0;  ///< In samples, and fewer than the sound has.
  int64_t hop = 0;
};

/// Whisper's features: bands by frames.
Tensor logMelSpectrogram(const std::vector<float>& sound, const MelSettings& settings);

}  // namespace hookscope
