#pragma once

#include <string>

#include "core/graph/model.h"

namespace hookscope {

/// Tells one model's files from another's, whatever their names and places. It reads at most 16 MiB of each file.
/// Saved sessions hold it, so the recipe in docs/sessions.md never changes: another one gets another prefix.
std::string fingerprintOf(const Model& model);

/// False if none was saved, or it was made by a recipe that this version does not know.
bool fingerprintsDiffer(const std::string& saved, const std::string& present);

}  // namespace hookscope
