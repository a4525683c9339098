#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ui/models/outline.h"

namespace hookscope::ui {

/// Which op or input feeds which op. Weights, size arithmetic and ops without a result are left out.
struct Flow {
  struct Link {
    ItemId from = kNone;
    ItemId to = kNone;               ///< An op, or `outputs`.
    SiteId value = kNoSite;          ///< The site of what flows, for its dtype.
    std::vector<std::string> names;  ///< What a cast may call it.
  };

  Flow(const Graph& graph, std::shared_ptr<const Outline> items);

  /// The item itself if it is in the picture, else the nearest that holds it.
  ItemId nearestDrawn(ItemId item) const;
  ItemId parentOf(ItemId item) const { return item == outputs ? kRootSite : (*outline)[item].parent; }

  std::shared_ptr<const Outline> outline;
  ItemId outputs;  ///< An item past the outline's, which reads the model's outputs.
  int outputCount = 0;
  std::vector<Link> links;
  std::vector<std::vector<ItemId>> children;  ///< By item, those that are drawn.
  std::vector<bool> isDrawn;
};

}  // namespace hookscope::ui
