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
  /// The op at which the fault starts.
  Place place;
  std::string message;
  std::optional<SourceLine> source;
  /// The ops from the cause to where it shows, both included.
  std::vector<SiteId> path;
  /// What the op gave out (in the backward pass, the gradient), and the same in float32. Either may be undefined.
  Tensor values;
  Tensor shadow;
  /// The first of the offending elements of `values`, as flat positions.
  Ints elements;
  std::optional<Fix> fix;
};

struct Diagnosis {
  /// Root causes first, then warnings.
  std::vector<Finding> findings;
  /// With every fix applied; empty if there is none.
  std::optional<Session> fixed;
  double tolerance = 0;
  int runs = 0;
  double seconds = 0;
};

}  // namespace hookscope
