#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/analysis/finding.h"
#include "core/graph/model.h"
#include "core/trace/trace.h"

namespace hookscope::diagnosis {

/// An output or a kept gradient.
struct Result {
  std::string name;  ///< `output 0`, `the gradient of head.weight`
  int output = -1;
  SiteId leaf = kNoSite;  ///< For a gradient, its input or parameter.
  Tensor values;
};

/// What a run ended with.
struct Outcome {
  Outcome() = default;
  explicit Outcome(const Trace& trace);

  std::vector<Result> results;
  std::optional<double> loss;
  std::vector<ExpectationResult> expectations;
  std::vector<StepEvent> steps;
  std::optional<FailureEvent> failure;
  /// It was given up on the way, once nothing but NaN was left.
  bool wasAbandoned = false;
};

/// One way in which a run's result suffers.
struct Symptom {
  enum class Kind : uint8_t { Failure, NotFinite, Zero, Far, Expectation };

  Kind kind = Kind::Far;
  std::string subject;
  std::string text;
  int output = -1;
  SiteId leaf = kNoSite;
  bool isGradient = false;
  double error = 0;
};
using Symptoms = std::vector<Symptom>;

/// What counts as a symptom.
struct Rules {
  double tolerance = 0;
  /// Off after a training step: two trainings drift apart though nothing is wrong.
  bool comparesOutputs = true;
  /// Off too for gradients that the session did not ask to keep, which only have to be finite.
  bool comparesGradients = true;
  /// Parameters whose gradient is zero but for rounding, such as a bias before a norm.
  std::vector<SiteId> cancelledLeaves;
};

/// The session's own, or the default for the 16-bit dtype that it runs in.
double toleranceOf(const Model& model, const Session& session);

/// A number this large stands for `finfo(dtype).min` or `.max`, which differs by dtype on purpose.
constexpr double kSentinel = 1e38;

/// The symptoms that show without a run to compare with.
Symptoms symptomsOf(const Outcome& outcome, const Rules& rules);
/// The symptoms that the float32 run does not share, and the results that are too far from its.
Symptoms symptomsBeside(const Outcome& outcome, const Outcome& shadow, const Rules& rules);
/// The largest error of the results that the rules compare.
double distance(const Outcome& outcome, const Outcome& shadow, const Rules& rules);
/// Of the largest value in `shadow`, over the elements that are finite there.
double distance(const Tensor& values, const Tensor& shadow);

Verdict verdictOn(const Outcome& outcome, const Outcome& shadow, const Rules& rules);

}  // namespace hookscope::diagnosis
