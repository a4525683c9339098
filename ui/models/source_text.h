#pragma once

#include <QString>
#include <vector>

#include "core/graph/sites.h"

namespace hookscope::ui {

/// An op's own stack. For a module, the frames that all its ops share, which end where it is called.
std::vector<SourceLine> sourceOf(const SiteTree& sites, SiteId site);

/// `model.py:31  x = self.norm(x)`, of the innermost frame that is the model's own. Empty for an empty stack.
QString ownLineOf(const std::vector<SourceLine>& stack);
/// Every frame, with its whole path.
QString framesOf(const std::vector<SourceLine>& stack);

}  // namespace hookscope::ui
