#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/amp/precision.h"
#include "core/base/files.h"
#include "core/hooks/hook.h"
#include "core/inputs/inputs.h"
#include "core/train/train_spec.h"

namespace hookscope {

struct BackwardSpec {
  std::string loss;
  std::vector<std::string> keep;
  double lossScale = 1;
  KeyPlaces places;

  bool operator==(const BackwardSpec&) const = default;
};

struct Expectation {
  std::string that;
  KeyPlaces places;

  bool operator==(const Expectation&) const = default;
};

/// All that a user sets up: a plain value, cheap to copy for undo. Its paths are absolute.
struct Session {
  Path file;  ///< Where it was read from; empty for a bare model.
  Path model;
  std::vector<InputSpec> inputs;
  std::vector<HookSpec> hooks;
  std::optional<BackwardSpec> backward;
  PrecisionSpec precision;
  std::vector<Expectation> expectations;
  Path checkpoint;                 ///< `[weights] load`, or empty.
  std::optional<TrainSpec> train;  ///< Needs `backward`.
};

}  // namespace hookscope
