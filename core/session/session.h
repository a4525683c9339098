#pragma once

#include <memory>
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

/// The `[diagnose]` table.
struct DiagnoseSpec {
  /// How far a result may be from float32's, as a share of its largest value. The default depends on the dtype.
  std::optional<double> tolerance;
  /// Checks the inputs this many rows at a time; 0 for all at once.
  int64_t batchSize = 0;

  bool operator==(const DiagnoseSpec&) const = default;
};

/// The `[generate]` table, for a model that was exported as a decode step.
struct GenerateSpec {
  int64_t tokens = 20;
  bool stopsAtEnd = true;

  bool operator==(const GenerateSpec&) const = default;
};

/// The `[view]` table: what the window showed. It changes no run.
struct ViewSpec {
  std::string selection;  ///< A site, as `at` spells it.
  int call = 0;
  std::vector<std::string> panels;

  bool operator==(const ViewSpec&) const = default;
};

struct SessionSource;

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
  DiagnoseSpec diagnose;
  std::optional<GenerateSpec> generate;
  Path other;               ///< `[compare] with`: the session or model of the other run, or empty.
  std::string fingerprint;  ///< Of the model when the session was saved, or empty.
  ViewSpec view;
  /// What it was read from, whose comments a save keeps. Null if it came from no text.
  std::shared_ptr<const SessionSource> source;
};

}  // namespace hookscope
