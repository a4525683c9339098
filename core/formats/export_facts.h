#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/graph/model.h"

/// What the manifest of a `.pt2` file says beyond the graph. Few runs need it, so it is read when it is asked for.
namespace hookscope {

/// How a language model's step is run again and again. Inputs and outputs go by position.
struct DecodeStep {
  struct CacheLink {
    size_t input = 0;
    size_t output = 0;  ///< Of the step before.
  };

  size_t tokens = 0;
  size_t logits = 0;
  /// With none, each step is fed the whole text.
  std::vector<CacheLink> cache;
  Ints endTokens;
  int64_t positions = INT64_MAX;
};

/// Empty for any other model. An Error if the manifest does not fit the graph.
std::optional<DecodeStep> decodeStepOf(const Model& model);

/// What it takes to export a file again. All of it is the file's word, to be shown before it is acted on.
struct ExportOrigin {
  /// A name on the Hub or an absolute folder. Empty if the user's own script exported it.
  std::string source;
  std::string attention;
  bool hasHead = true;
  bool isTraining = false;
  bool isDecodeStep = false;
  /// Each is `MODULE_PATTERN.KWARG=LITERAL`.
  std::vector<std::string> settings;
};

/// Empty unless PyTorch exported it.
std::optional<ExportOrigin> originOf(const Model& model);

}  // namespace hookscope
