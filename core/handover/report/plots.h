#pragma once

#include <string>
#include <vector>

#include "core/handover/report/evidence.h"

/// Each is an HTML figure, or empty if there is nothing to plot.
namespace hookscope::report {

/// The largest magnitude by op, against the limits of `dtype`. `shadow` is the same in float32, or empty.
std::string rangePlot(const SiteTree& sites, const std::vector<OpRange>& ranges, const std::vector<OpRange>& shadow,
                      DType dtype, const std::vector<Finding>& findings);
/// How far each op of a finding's path is from float32.
std::string pathPlot(const SiteTree& sites, const Finding& finding, double tolerance);

}  // namespace hookscope::report
