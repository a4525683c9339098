#pragma once

#include <vector>

#include "core/graph/model.h"

namespace hookscope::views {

/// An input that carries data, as opposed to a mask or positions: token ids, a picture, features.
struct Source {
  ValueId input = kNone;
  /// For token ids, the op that looks them up.
  SiteId embedding = kNoSite;
  int64_t vocabulary = 0;  ///< The rows of its table, if known.

  bool isTokens() const { return embedding != kNoSite; }
};

/// A softmax whose result weighs other values.
struct Attention {
  SiteId site = kNoSite;
  /// The sources whose positions its last two axes run over, or kNone.
  int queries = kNone;
  int keys = kNone;
};

/// What the flow of data in a graph tells of its meaning. It rests on no module's name or class.
struct Structure {
  std::vector<Source> sources;
  std::vector<Attention> attentions;  ///< In running order.
};

Structure structureOf(const Model& model);

/// The attentions at or inside a site; for one of the other steps of an attention, the one beside it.
std::vector<Attention> attentionsAt(const Structure& structure, const SiteTree& sites, SiteId site);

}  // namespace hookscope::views
