#pragma once

#include <Qt>

namespace hookscope::ui {

/// What the item models give beside Qt's own roles.
enum Role : int {
  SiteRole = Qt::UserRole,  ///< A SiteId, or kNoSite.
  DTypeRole,                ///< A DType as an int, for a cell that is drawn as a chip.
  SortRole,
};

}  // namespace hookscope::ui
