#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/session/session.h"

namespace hookscope {

/// One entry of a model's state dict, and what became of it.
struct SavedWeight {
  std::string name;
  SiteId site = kNoSite;
  /// The real parameter: in 16 bits under cast-all and Paddle's O2.
  Tensor real;
  /// Absent if a hook dropped it.
  std::optional<std::string> key;
  Tensor saved;
};

/// The session's weights: the model's own, or with its checkpoint loaded.
Weights weightsOf(const Model& model, const Session& session);

/// Runs `save_dtype` and the state-dict hooks, innermost first, unless `useHooks` is false.
std::vector<SavedWeight> stateDictOf(const Model& model, const Session& session, const Weights& weights, bool useHooks);

/// As `.pdparams`, `.safetensors` or `.npz`, by extension.
void saveStateDict(const std::vector<SavedWeight>& entries, const Path& path);

}  // namespace hookscope
