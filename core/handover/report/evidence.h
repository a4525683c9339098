#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "core/analysis/finding.h"
#include "core/graph/model.h"
#include "core/handover/report/cut_out.h"

namespace hookscope::report {

/// How large one op's float results were, over all its calls.
struct OpRange {
  SiteId site = kNoSite;
  DType dtype = DType::Float32;
  double largest = 0;  ///< Of the finite magnitudes.
  int64_t nan = 0;
  int64_t inf = 0;
};

/// Each runs the session once. A run that fails or is stopped gives what came before.
/// The ranges are in running order, without views.
std::vector<OpRange> measureRanges(const std::shared_ptr<const Model>& model, const Session& session,
                                   const std::stop_token& stop);
/// The op at which the fault starts, a few that feed it, and the next few on its path.
Neighbourhood collectOpsAround(const std::shared_ptr<const Model>& model, const Session& session,
                               const Finding& finding, const std::stop_token& stop);

}  // namespace hookscope::report
