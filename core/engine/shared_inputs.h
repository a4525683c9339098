#pragma once

#include <optional>
#include <vector>

#include "core/session/session.h"

namespace hookscope {

/// By input of `to`, the position of the input of `from` that means the same: by name, and the rest in order.
std::vector<std::optional<size_t>> pairInputs(const Graph& from, const Graph& to);

/// Whether `session` runs on the inputs of the run that it is held against: it is a bare model, or it names no
/// inputs for another model file. Examples and defaults differ from file to file, so they cannot be compared.
bool borrowsInputs(const Session& session, const Session& lender);

/// Specs that feed `to` what `lender` feeds `from`. Fails if those do not fit.
std::vector<InputSpec> borrowedInputs(const Model& from, const Session& lender, const Model& to);

bool isSameFile(const Path& a, const Path& b);

}  // namespace hookscope
