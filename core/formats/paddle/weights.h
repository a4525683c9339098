#pragma once

#include <map>

#include "core/formats/paddle/program.h"
#include "core/graph/model.h"

namespace hookscope::paddle {

/// What a weight is in the user's layer.
struct WeightNaming {
  Names names;  ///< Dotted. A tied weight has several.
  std::optional<ValueRole> role;
  bool isFrozen = false;
  size_t position = SIZE_MAX;  ///< In the state dict.
};
/// By the program's name for each weight.
using WeightNamings = std::map<std::string, WeightNaming>;

/// True for the names that Paddle makes up for parameters, such as `linear_0.w_0`.
inline bool isParameterName(const std::string& name) {
  return name.find(".w_") != std::string::npos || name.find(".b_") != std::string::npos;
}

/// From the `.pdiparams.info` that legacy `jit.save` writes. Empty if there is none; one that cannot be read
/// becomes a note.
WeightNamings readWeightInfo(const Path& programFile, Model& model);

/// The numbers of each persistable variable, from the files beside the program, which it adds to the model's.
std::map<std::string, StoredTensor> readWeights(const Program& program, const Path& programFile, Model& model);

/// The file beside `file` that has this in place of its extension, in any letter case, or else where it would be.
Path siblingOf(const Path& file, const std::string& extension);

}  // namespace hookscope::paddle
