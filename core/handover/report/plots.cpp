#include "core/handover/report/plots.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <utility>

#include "core/base/text.h"
#include "core/handover/report/log_plot.h"
#include "core/handover/report/wording.h"

namespace hookscope::report {
namespace {

constexpr size_t kMostColumns = 160;

/// Where ops outnumber columns, neighbours share one, which shows the worst of them.
size_t columnOf(size_t place, size_t count) { return count <= kMostColumns ? place : place * kMostColumns / count; }

std::string opInModule(const SiteTree& sites, SiteId site) {
  const SiteId module = moduleOf(sites, site);
  return siteTitle(sites, site) + (module == kRootSite || module == site ? "" : " in " + sites[module].name);
}

/// `layer.3` for all in `encoder.layer.3`; outside a stack, the first two parts of the module's name.
std::string blockOf(const SiteTree& sites, SiteId site) {
  const SiteId module = moduleOf(sites, site);
  if (module == kRootSite) return sites[site].name;
  const std::vector<std::string_view> parts = split(sites[module].name, '.');
  const auto isNumber = [](std::string_view part) {
    return !part.empty() && std::isdigit(static_cast<unsigned char>(part[0])) != 0;
  };
  const auto number = std::ranges::find_if(parts, isNumber);
  const auto end = number != parts.end() ? number + 1 : parts.begin() + std::min<ptrdiff_t>(std::ssize(parts), 2);
  return join({end - std::min<ptrdiff_t>(end - parts.begin(), 2), end}, ".");
}

struct RangeColumn {
  const OpRange* peak = nullptr;
  const OpRange* odd = nullptr;
  std::optional<double> shadow;
};

std::vector<RangeColumn> foldRanges(const std::vector<OpRange>& ranges, const std::vector<OpRange>& shadow) {
  std::map<SiteId, const OpRange*> twins;
  for (const OpRange& range : shadow) twins[range.site] = &range;
  std::vector<RangeColumn> columns(std::min(ranges.size(), kMostColumns));
  for (size_t i = 0; i < ranges.size(); ++i) {
    const OpRange& range = ranges[i];
    RangeColumn& column = columns[columnOf(i, ranges.size())];
    if (column.peak == nullptr || range.largest > column.peak->largest) column.peak = &range;
    if (twins.contains(range.site)) column.shadow = std::max(column.shadow.value_or(0), twins[range.site]->largest);
    // A mask's -inf is no fault, and float32 has it too.
    const bool hasOwnInfinity = twins.contains(range.site) && range.inf > twins[range.site]->inf;
    if (column.odd == nullptr && (range.nan > 0 || hasOwnInfinity)) column.odd = &range;
  }
  return columns;
}

/// It shows float16's limits, and leaves out a mask's -3e38, which would flatten the rest.
LogPlot frameFor(const std::vector<RangeColumn>& columns, DType dtype) {
  constexpr double kLowest = 1e-12;
  constexpr double kHighest = 1e20;
  const bool isNarrow = dtype == DType::Float16;
  double low = isNarrow ? limitsOf(dtype).smallestNormal : 1;
  double high = isNarrow ? limitsOf(dtype).largest * 2 : 1;
  for (const RangeColumn& column : columns) {
    for (const double value : {column.peak->largest, column.shadow.value_or(0)}) {
      if (value > 0) low = std::min(low, std::max(value, kLowest));
      if (value < kHighest) high = std::max(high, value);
    }
  }
  return {columns.size(), low, high, 280};
}

void addRangeColumn(LogPlot& plot, const SiteTree& sites, size_t place, const RangeColumn& column) {
  const OpRange& peak = *column.peak;
  if (column.shadow) plot.extendLine("shadow", place, *column.shadow);
  if (peak.largest > 0 || column.odd == nullptr) {
    plot.addDot(nameOf(peak.dtype), place, peak.largest,
                fmt::format("{}: {:.4g} in {}", opInModule(sites, peak.site), peak.largest, nameOf(peak.dtype)));
  }
  if (const OpRange* odd = column.odd) {
    plot.addOdd(place, odd->nan > 0,
                fmt::format("{}: {} NaN, {} inf", opInModule(sites, odd->site), odd->nan, odd->inf));
  }
}

void addFindingFlags(LogPlot& plot, const std::vector<OpRange>& ranges, const std::vector<Finding>& findings) {
  std::map<size_t, std::vector<std::string>> flags;
  for (size_t i = 0; i < findings.size(); ++i) {
    const auto found = std::ranges::find(ranges, findings[i].place.site, &OpRange::site);
    if (found != ranges.end()) flags[columnOf(found - ranges.begin(), ranges.size())].push_back(std::to_string(i + 1));
  }
  for (const auto& [column, numbers] : flags) plot.addFlag(column, join(numbers, ", "));
}

}  // namespace

std::string rangePlot(const SiteTree& sites, const std::vector<OpRange>& ranges, const std::vector<OpRange>& shadow,
                      DType dtype, const std::vector<Finding>& findings) {
  if (ranges.empty()) return {};
  const std::vector<RangeColumn> columns = foldRanges(ranges, shadow);
  LogPlot plot = frameFor(columns, dtype);
  const FloatLimits limits = limitsOf(dtype);
  plot.addLimit(limits.largest, fmt::format("{} largest {:g}", nameOf(dtype), limits.largest), true);
  plot.addLimit(limits.smallestNormal, fmt::format("smallest normal {:.2g}", limits.smallestNormal), false);
  addFindingFlags(plot, ranges, findings);
  std::string block;
  for (size_t place = 0; place < columns.size(); ++place) {
    addRangeColumn(plot, sites, place, columns[place]);
    const std::string own = blockOf(sites, columns[place].peak->site);
    if (std::exchange(block, own) != own) plot.addColumnLabel(place, own);
  }
  std::string caption =
      "The largest finite magnitude in each op's result, in running order: orange in float16, green in bfloat16, "
      "blue in float32. A cross is NaN.";
  if (!shadow.empty()) caption += " The line is the float32 run, and a triangle is an infinity that it does not have.";
  if (!findings.empty()) caption += " The numbers are findings.";
  return plot.figure("Range by layer", caption);
}

std::string pathPlot(const SiteTree& sites, const Finding& finding, double tolerance) {
  const std::vector<double>& errors = finding.pathErrors;
  if (errors.size() < 2 || std::ranges::all_of(errors, [](double error) { return error == 0; })) return {};
  std::vector<size_t> worst;
  double low = std::min(tolerance / 10, 0.01);
  for (size_t i = 0; i < errors.size(); ++i) {
    if (columnOf(i, errors.size()) == worst.size()) worst.push_back(i);
    if (errors[i] > errors[worst.back()]) worst.back() = i;
    if (errors[i] > 0) low = std::min(low, errors[i]);
  }
  LogPlot plot(worst.size(), low, 1, 150);
  plot.addLimit(tolerance, fmt::format("tolerance {:g}", tolerance), false);
  for (size_t column = 0; column < worst.size(); ++column) {
    const SiteId site = finding.path[worst[column]];
    const double error = errors[worst[column]];
    plot.extendLine("line", column, error);
    plot.addDot("plain", column, error, fmt::format("{}: {:.3g}", opInModule(sites, site), error));
    plot.addColumnLabel(column, siteTitle(sites, site));
  }
  return plot.figure(
      "Error along the path",
      "How far each op is from float32, as a share of its largest value. At 1 its result is lost, as with a NaN.");
}

}  // namespace hookscope::report
