#pragma once

#include <vector>

#include "core/analysis/compare/recorded_run.h"

namespace hookscope::compare {

/// How a tensor's counterpart in the other run was found.
enum class Match : uint8_t {
  None,
  Name,      ///< The site of the same name.
  Value,     ///< A tensor that holds the same values.
  Position,  ///< What the other run computes from the same tensors, or hands to the same module.
  Folded,    ///< There is none: the other file has merged this layer with the batch norm after it.
};

struct Counterpart {
  Match match = Match::None;
  int tensor = kNone;
};

/// The same modules, ops and inputs under the same names.
bool haveSameSites(const Model& a, const Model& b);

/// For each tensor of `guide`, the one of `other` that should hold the same values.
std::vector<Counterpart> align(const RecordedRun& guide, const RecordedRun& other, double tolerance);

}  // namespace hookscope::compare
