#pragma once

#include <map>

#include "ui/widgets/chart_data.h"

namespace hookscope::ui {

class CsvWriter;

/// A row for each point of each series, then one for each mark. `names` tell what an x stands for.
void writeChart(CsvWriter& csv, const ChartData& data, const std::map<double, QString>& names);

}  // namespace hookscope::ui
