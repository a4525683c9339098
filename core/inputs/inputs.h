#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/graph/model.h"

namespace hookscope {

/// Where one of the model's inputs comes from.
struct InputSpec {
  enum class Source { File, Values, Text, Image, Audio, Random };

  std::string name;
  Source source = Source::Values;
  Path path;         ///< File, Image and Audio. Absolute.
  std::string key;   ///< File: which array.
  Tensor values;     ///< Values: bool, int64 or float64, as typed.
  std::string text;  ///< Text; for Random, `normal` or `uniform`.
  uint64_t seed = 0;
  std::optional<Shape> shape;  ///< Random.
  FilePlace place;             ///< In the session file, for errors.
};

/// A copy of the array, so that saving the file again cannot change a run that is under way or on show.
Tensor readInputFile(const InputSpec& spec, const Value& input);

/// A tensor for each of the model's inputs, in their order and dtypes, checked against their shapes. An input
/// without a spec gets the model's example, or else a default that is valid and fits the sizes of the others.
Tensors resolveInputs(const Model& model, const std::vector<InputSpec>& specs);

}  // namespace hookscope
