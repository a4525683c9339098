#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/session/session.h"
#include "core/trace/events.h"

namespace hookscope {

/// A change to a session.
struct Fix {
  std::string summary;
  /// It was run, and passed.
  bool verified = false;
  int opsChanged = 0;

  std::vector<PrecisionOverride> overrides;
  std::vector<HookSpec> hooks;
  std::optional<double> lossScale;
  std::optional<DType> dtype;

  /// Adds nothing that the session already has.
  void applyTo(Session& session) const;
};

struct Finding {
  enum class Severity : uint8_t { Error, Warning };

  Severity severity = Severity::Error;
  std::string kind;  ///< As the report spells it: `overflow`, `gradient-nan`.
  /// The op at which the fault starts. It is a module where a hook or the loss is at fault, or the finding is about
  /// the whole model; never kNoSite.
  Place place;
  /// With `[diagnose] batch_size`, the first batch that shows it.
  int batch = 0;
  /// What was run to see it: its batch or its steps, with the fixes for the faults that hid it.
  std::optional<Session> session;
  std::string message;
  std::optional<SourceLine> source;
  /// The ops from the cause to where it shows, both included.
  std::vector<SiteId> path;
  /// How far each of them is from float32, from 0 to 1.
  std::vector<double> pathErrors;
  /// What the op gave out (in the backward pass, the gradient), and the same in float32. Either may be undefined.
  Tensor values;
  Tensor shadow;
  /// The first of the offending elements of `values`, as flat positions.
  Ints elements;
  std::optional<Fix> fix;
  /// Other fixes that passed in its place.
  std::vector<Fix> alternatives;
};

/// How a session's results stand beside float32's.
struct Verdict {
  bool passed = false;
  /// Of the worst output or kept gradient, as a share of its largest value in float32. Infinite if it is not finite.
  double error = 0;
  /// What is wrong, as a clause: `output 0 has 12 NaN`. Empty if it passed.
  std::string symptom;
};

struct Diagnosis {
  /// Root causes first, then warnings.
  std::vector<Finding> findings;
  /// With every fix applied; empty if there is none.
  std::optional<Session> fixed;
  /// Of the session as it is.
  Verdict verdict;
  double tolerance = 0;
  int runs = 0;
  double seconds = 0;
};

}  // namespace hookscope
