#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/error.h"
#include "core/graph/sites.h"
#include "core/graph/tree.h"
#include "core/hooks/hook.h"
#include "core/tensor/convert.h"
#include "core/tensor/statistics.h"
#include "core/trace/kept_tensor.h"

namespace hookscope {

class Weights;

enum class Phase : uint8_t { Forward, Backward };

/// Where in a run something happened. In the backward pass, `call` is that of the forward call.
struct Place {
  int rank = 0;
  int step = 0;
  Phase phase = Phase::Forward;
  SiteId site = kNoSite;
  int call = 0;
};

/// What is kept of one tensor.
struct TensorRecord {
  DType dtype = DType::Float32;
  Shape shape;
  Statistics statistics;
  std::shared_ptr<const Histogram> histogram;  ///< For the captures of a watched run; else make it from `values`.
  std::shared_ptr<const KeptTensor> values;    ///< Null if they were not kept.
};
/// Computed sizes and other Python numbers are constants in it.
using Record = Tree<TensorRecord>;

/// A module or op has returned, or an input was read. Only a watched run sends these.
struct CallEvent {
  Place place;
  double seconds = 0;
  Record args;        ///< As the pre hooks left them, before any cast.
  Record kwargs;      ///< Likewise.
  Record output;      ///< As the forward hooks left it.
  CastLoss rounding;  ///< What rounding an op's result to its dtype destroyed.
};

/// The whole gradient of something that a site gave out, after any hooks. Only a watched run sends these.
struct GradientEvent {
  Place place;
  int index = 0;  ///< Among the site's flattened outputs.
  TensorRecord gradient;
};

struct Capture {
  std::string slot;  ///< `args.0`, `kwargs.mask`, `output.1`, `grad.0`
  TensorRecord handed;
  std::optional<TensorRecord> edited;  ///< In a watched run, if the hook changed it.
};

/// A hook ran. A gradient hook sends one for each tensor of the call.
struct HookEvent {
  Place place;
  HookId hook = 0;
  std::string name;
  HookKind kind = HookKind::Forward;
  CaptureMode mode = CaptureMode::Stats;
  std::string siteLabel;
  std::vector<Capture> captures;

  /// `HOOK/SITE/CALL/SLOT`
  std::string keyOf(const Capture& capture) const;
};

/// An entry in the cast ledger. Its site is the op that the cast serves.
struct CastEvent {
  Place place;
  std::string value;  ///< The name of what was cast.
  DType from = DType::Float32;
  DType to = DType::Float32;
  std::string reason;
  int64_t count = 0;
  CastLoss loss;
};

/// The run stopped at a site; or, with nobody to resume it, a `pause_if` held and it went on.
struct PauseEvent {
  Place place;
  /// True before the call's ops run, when its args and kwargs can be edited; false after, when its output can.
  /// In the backward pass `output` holds the gradients that have reached the call's outputs.
  bool isBefore = true;
  std::string hook;  ///< Whose `pause_if` held; empty after a step or the pause button.
  Record args;
  Record kwargs;
  Record output;
  /// After an edit of the paused call the event comes again, with the new values or with this.
  std::optional<Error> editError;
};

struct ResumeEvent {};

struct ProgressEvent {
  Phase phase = Phase::Forward;
  double fraction = 0;  ///< Of this pass; of all steps while training.
};

/// A step has ended: of training, of generation, or one call of a running job's model.
struct StepEvent {
  int step = 0;
  int steps = 0;
  double loss = 0;
  double scale = 1;  ///< The one that this step used.
  bool skipped = false;
  double gradientNorm = 0;  ///< Of all parameters together, unscaled. NaN if one is not finite.
  int rank = 0;
  bool hasLoss = true;  ///< Without one, `loss` and `scale` mean nothing.
  bool hasGradientNorm = true;
  int64_t dropped = 0;           ///< The steps before this one that a running job could not send.
  std::optional<int64_t> token;  ///< The one that this step generated.
  std::string tokenText;
};

struct NamedRecord {
  std::string name;
  TensorRecord record;
};

struct ExpectationResult {
  std::string that;
  bool passed = false;
};

/// The run is done. Outputs and kept gradients always have their values.
struct ResultEvent {
  std::vector<TensorRecord> outputs;
  std::optional<double> loss;
  std::vector<NamedRecord> gradients;
  std::vector<ExpectationResult> expectations;
  double forwardSeconds = 0;
  double backwardSeconds = 0;
  int64_t opsRun = 0;
  int64_t opsReused = 0;  ///< Taken from the run before.
  size_t keptBytes = 0;
  /// What this run could not do as asked, such as a gradient hook in a session without a loss.
  std::vector<std::string> warnings;
  /// With the checkpoint loaded, and after the last training step.
  std::shared_ptr<const Weights> weights;
};

/// The run ended early. What came before stays valid.
struct FailureEvent {
  std::optional<Place> place;
  Error error;
};

struct CancelEvent {};

struct HookSummary {
  HookId hook = 0;
  std::string name;
  int sites = 0;
};

/// Comes first.
struct StartEvent {
  std::vector<HookSummary> hooks;
};

/// A run ends with exactly one ResultEvent, FailureEvent or CancelEvent.
using Event = std::variant<StartEvent, CallEvent, GradientEvent, HookEvent, CastEvent, PauseEvent, ResumeEvent,
                           ProgressEvent, StepEvent, ResultEvent, FailureEvent, CancelEvent>;
/// Events never change, so that traces and the engine's cache can share them.
using EventPtr = std::shared_ptr<const Event>;
using EventSink = std::function<void(const EventPtr&)>;

}  // namespace hookscope
