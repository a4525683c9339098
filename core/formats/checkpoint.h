#pragma once

#include <string>
#include <vector>

#include "core/graph/model.h"

namespace hookscope {

/// A key of the model's state dict: a parameter or a persistent buffer, and a tied one under each name.
struct StateKey {
  std::string name;
  ValueId value = kNone;
};
/// Each module's own weights, then those of the modules in it.
std::vector<StateKey> stateKeysOf(const Model& model);

/// A model's weights with a checkpoint's in their place.
struct LoadedCheckpoint {
  Weights weights;
  int loaded = 0;
  /// These keep the model's own values, or are left unused. A misshapen key is given with both shapes.
  std::vector<std::string> missing;
  std::vector<std::string> unexpected;
  std::vector<std::string> misshapen;

  /// A sentence for each of the three lists that is not empty.
  std::vector<std::string> warnings() const;
};

/// Values convert to the model's dtypes. A file that cannot be read, or of which nothing fits, is an Error.
/// The same file gives the same weights until it changes on disk.
std::shared_ptr<const LoadedCheckpoint> loadCheckpoint(const Model& model, const Path& path);

}  // namespace hookscope
