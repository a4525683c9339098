#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "core/graph/model.h"
#include "core/session/session.h"

namespace hookscope {

struct SavedOnnx {
  /// Its size, casts and weights, as a sentence.
  std::string summary;
  /// What was applied, left out or done another way.
  std::vector<std::string> notes;
  /// How the saved file's outputs stand beside the session's in the engine, as a sentence.
  std::string verdict;
  bool agrees = false;
};

bool isOnnx(const Model& model);

/// Saves the session's ONNX model with its precision spelt out as casts, then runs both. With `emulates`, each 16-bit
/// op computes in float32 between casts, which needs no 16-bit kernel.
SavedOnnx saveMixedPrecision(const std::shared_ptr<const Model>& model, const Session& session, const Path& file,
                             bool emulates = false, const std::stop_token& stop = {});

}  // namespace hookscope
