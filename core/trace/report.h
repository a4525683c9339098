#pragma once

#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "core/base/files.h"
#include "core/trace/trace.h"

namespace hookscope {

/// In seconds. The lists have an entry for each repeat of the run.
struct ReportTimes {
  double load = 0;
  std::vector<double> forward;
  std::vector<double> backward;
};

/// Writes `report.json` and `tensors.npz` for a run that is done, and creates the folder if it is missing.
void writeReport(const Trace& trace, const ReportTimes& times, const Path& folder);
/// With the keys of `more` added. For a run that failed, it writes what came before the failure.
void writeReport(const Trace& trace, const ReportTimes& times, const nlohmann::ordered_json& more, const Path& folder);

}  // namespace hookscope
