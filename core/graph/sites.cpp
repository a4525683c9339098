#include "core/graph/sites.h"

namespace hookscope {

std::string Site::label() const {
  if (kind == SiteKind::Module) return name;
  return (kind == SiteKind::Op ? "op:" : "value:") + name;
}

bool isWithin(const SiteTree& sites, SiteId site, SiteId ancestor) {
  while (site != kNoSite && site != ancestor) site = sites[site].parent;
  return site != kNoSite;
}

SiteId moduleOf(const SiteTree& sites, SiteId site) {
  while (sites[site].kind != SiteKind::Module) site = sites[site].parent;
  return site;
}

}  // namespace hookscope
