#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/tensor/tensor.h"

namespace hookscope {

/// That a user or a model's settings can ask for.
constexpr int64_t kLongestImageSide = 16384;

/// What the user sets in place of the model's preprocessor_config.json. An empty list leaves it as it is.
struct ImageSettings {
  Ints resize;               ///< The shorter side, or height and width.
  Ints crop;                 ///< The side, or height and width, of the centre that is kept.
  std::vector<double> mean;  ///< Of values from 0 to 1: one for all channels, or one for each.
  std::vector<double> deviation;

  bool operator==(const ImageSettings&) const = default;
};

/// Fails on settings that no image can follow.
void checkImageSettings(const ImageSettings& settings);

/// Where one of the model's inputs comes from.
struct InputSpec {
  /// `Default` is the input's default values, in a shape that the user sets.
  enum class Source { File, Values, Text, Image, Audio, Random, Default };

  std::string name;
  Source source = Source::Values;
  Path path;         ///< File, Image and Audio. Absolute.
  std::string key;   ///< File: which array.
  Tensor values;     ///< Values: bool, int64 or float64, as typed.
  std::string text;  ///< Text; for Random, `normal` or `uniform`.
  uint64_t seed = 0;
  std::optional<Shape> shape;  ///< Random and Default.
  ImageSettings image;
  FilePlace place;  ///< In the session file, for errors.
};

}  // namespace hookscope
