#pragma once

#include <string>

#include "core/analysis/diagnose/diagnose.h"
#include "core/trace/report.h"

namespace hookscope {

/// Writes what writeReport() does, with the findings. The run may have failed.
void writeReport(const DiagnosedRun& run, const ReportTimes& times, const Path& folder);

/// The findings and the verdict, for a terminal.
std::string summaryOf(const Diagnosis& diagnosis, const SiteTree& sites);

}  // namespace hookscope
