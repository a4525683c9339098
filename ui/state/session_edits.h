#pragma once

#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "core/session/session.h"

namespace hookscope::ui {

/// What the site menu can put on a site.
enum class Attachment : uint8_t { Pre, PreWithKwargs, Forward, Gradient, Breakpoint, Float32, StateDict };

bool canAttach(const Site& site, Attachment attachment);
/// Adds it at the pattern `at`, which matches sites like `site`. A gradient hook brings a loss if there is none.
/// A breakpoint or an override that is there already is taken away instead.
void attach(Session& session, const Graph& graph, Attachment attachment, const Site& site, const std::string& at);
bool isAttached(const Session& session, Attachment attachment, const std::string& at);

struct SiteFamily {
  std::string pattern;
  size_t count = 0;
};
/// The patterns that match this site and others like it, the closest likeness first.
std::vector<SiteFamily> familiesOf(const SiteTree& sites, SiteId site);

/// The model's own loss if it gives one out, else the mean square of its first float output.
std::string defaultLoss(const Graph& graph);

}  // namespace hookscope::ui
