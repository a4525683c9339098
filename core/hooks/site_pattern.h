#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/graph/sites.h"

namespace hookscope {

struct SiteMatch {
  SiteId site = kNoSite;
  /// As in a capture's key. A tied weight has the name that the pattern matched.
  std::string label;
};

/// `*` is any text inside one dotted segment, and `**` one or more segments.
bool matchesGlob(std::string_view pattern, std::string_view name);

/// The sites that an `at` pattern names, each once, in the tree's order. Modules that are never called count only
/// with `includeUncalled`. No match is an Error that suggests the nearest names.
std::vector<SiteMatch> matchSites(const SiteTree& sites, std::string_view pattern, bool includeUncalled = false);

/// As matchSites(), but no match is an empty list.
std::vector<SiteMatch> findSites(const SiteTree& sites, std::string_view pattern);

/// The inputs and parameters that a `keep` pattern names, with their bare names as labels, and a tied weight once
/// under each name that matches. No match is an Error that suggests the nearest names.
std::vector<SiteMatch> matchKept(const SiteTree& sites, std::string_view pattern);

}  // namespace hookscope
