#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/files.h"

namespace hookscope {

/// The first of these files that comes with a model: in the folder named after it, else beside it, else one folder up.
/// One that is a link to somewhere else is an Error, as for fileBeside().
std::optional<Path> findCompanion(const Path& model, const std::vector<std::string>& names);

/// The names of the model's classes by index, from `id2label` in its config.json. Empty if it has none.
std::vector<std::string> classLabels(const Path& model);

}  // namespace hookscope
