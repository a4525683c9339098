#pragma once

#include <optional>

#include "core/session/toml_layout.h"

namespace hookscope::layout {

/// For each table of a list, such as the hooks, its place in the list before; empty where that is not known.
using Origins = std::vector<std::optional<size_t>>;

/// Makes in `written` the changes that lead from `before` to `after`. Those two are the writer's texts for the old
/// session and the new. False if they do not differ.
bool reviseTables(Document& written, const Document& before, const Document& after, const Origins& ofHooks);

}  // namespace hookscope::layout
