#pragma once

#include "core/tensor/statistics.h"
#include "ui/widgets/chart_data.h"

namespace hookscope::ui {

ChartData linearHistogram(const Histogram& histogram, DType dtype);
/// By power of two, shading what float16 flushes, holds as subnormal, and overflows.
ChartData exponentHistogram(const Histogram& histogram, DType dtype);
/// The bounds and count of the bar at `x`.
QString describeBar(const ChartData& histogram, double x);

}  // namespace hookscope::ui
