#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/analysis/compare/alignment.h"
#include "core/analysis/compare/difference.h"

namespace hookscope::compare {

enum class Verdict : uint8_t {
  Unmatched,
  Agrees,
  /// Over the tolerance, but no result that differs inherits it.
  Heals,
  Diverges,
};

/// The value, or the gradient, of one tensor in both runs.
struct Quantity {
  /// Of run A and run B. Gradients are unscaled. Absent where a run has none.
  std::array<std::optional<TensorRecord>, 2> records;
  Difference difference;
  Verdict verdict = Verdict::Unmatched;
};

struct Spot {
  SiteId site = kNoSite;
  int call = 0;
};

/// One result of a module or op, an input, or a parameter whose gradient both runs keep.
struct ComparedTensor {
  /// As `at` spells it, in the file that has more modules.
  std::string label;
  std::string module;  ///< Itself, or the one that holds it.
  std::string type;
  SiteKind kind = SiteKind::Module;
  int call = 0;
  int index = 0;  ///< Among the call's flattened outputs.
  Match match = Match::None;
  std::array<Spot, 2> spots;  ///< In run A and run B.
  Quantity value;
  Quantity gradient;

  bool isOutput() const { return kind == SiteKind::Module && label == "."; }
  const Quantity& in(Phase phase) const { return phase == Phase::Forward ? value : gradient; }
  Quantity& in(Phase phase) { return phase == Phase::Forward ? value : gradient; }
  /// `encoder.relu, call 1, output 2`
  std::string title() const;
};

struct Divergence {
  size_t tensor = 0;
  Phase phase = Phase::Forward;
  std::string message;
};

struct Comparison {
  std::array<std::shared_ptr<const Model>, 2> models;
  double tolerance = 0;
  bool hasGradients = false;
  /// In running order, and then the parameters.
  std::vector<ComparedTensor> tensors;
  /// The earliest tensor over the tolerance from which a differing output or gradient follows.
  std::optional<Divergence> first;
  /// What a reader should know before trusting it.
  std::vector<std::string> notes;

  /// One or two sentences.
  std::string summary() const;
};

/// Errors are shares of the largest value in run A. The tolerance is by default 1e-4; 2e-2 if a run computes in
/// float16, and 5e-2 in bfloat16.
Comparison compareRuns(const RecordedRun& a, const RecordedRun& b, std::optional<double> tolerance = {});

/// Gives a session that has no inputs of its own those of the other. It returns a sentence that says so, or none.
std::optional<std::string> shareInputs(const Model& modelA, Session& a, const Model& modelB, Session& b);

}  // namespace hookscope::compare
