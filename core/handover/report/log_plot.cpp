#include "core/handover/report/log_plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/handover/report/html.h"

namespace hookscope::report {
namespace {

constexpr int kWidth = 880;
constexpr int kLeft = 54;
constexpr int kRight = kWidth - 4;
constexpr int kOddLane = 22;
constexpr int kTop = 40;
constexpr int kRoomBelow = 26;
constexpr double kLetterWidth = 6.2;

std::string text(double x, double y, std::string_view anchor, std::string_view words, bool isBad = false) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'{}>{}</text>\n", x, y, anchor,
                     isBad ? " class='bad'" : "", escaped(words));
}

std::string level(std::string_view cssClass, double y) {
  return fmt::format("<path class='{}' d='M{} {:.1f}H{}'/>\n", cssClass, kLeft, y, kRight);
}

/// Keeps the end, which tells names apart, and whole UTF-8 letters.
std::string shortened(std::string label) {
  constexpr size_t kLongest = 22;
  if (label.size() <= kLongest) return label;
  size_t start = label.size() - kLongest;
  while (start < label.size() && (static_cast<unsigned char>(label[start]) & 0xc0) == 0x80) ++start;
  return "…" + label.substr(start);
}

}  // namespace

LogPlot::LogPlot(size_t columns, double low, double high, int height)
    : columns_(columns),
      lowest_(static_cast<int>(std::floor(std::log10(low)))),
      highest_(std::max(static_cast<int>(std::ceil(std::log10(high))), lowest_ + 1)),
      height_(height) {}

double LogPlot::xOf(size_t column) const {
  return kLeft + (kRight - kLeft) * (static_cast<double>(column) + 0.5) / static_cast<double>(columns_);
}

double LogPlot::yOf(double value) const {
  const double share = value > 0 ? (std::log10(value) - lowest_) / (highest_ - lowest_) : 0;
  return height_ - kRoomBelow - std::clamp(share, 0.0, 1.0) * (height_ - kRoomBelow - kTop);
}

void LogPlot::extendLine(std::string_view cssClass, size_t column, double value) {
  lineClass_ = cssClass;
  line_ += fmt::format("{}{:.1f} {:.1f}", line_.empty() ? 'M' : 'L', xOf(column), yOf(value));
}

void LogPlot::addDot(std::string_view cssClass, size_t column, double value, std::string_view tooltip) {
  marks_ += fmt::format("<circle class='{}' cx='{:.1f}' cy='{:.1f}' r='{}'><title>{}</title></circle>\n", cssClass,
                        xOf(column), yOf(value), columns_ > 100 ? 2.2 : 3.2, escaped(tooltip));
}

void LogPlot::addOdd(size_t column, bool isNan, std::string_view tooltip) {
  hasOdd_ = true;
  marks_ += fmt::format("<path class='odd' d='M{:.1f} {}{}'><title>{}</title></path>\n", xOf(column), kOddLane,
                        isNan ? "m-2.5-2.5l5 5m0-5l-5 5" : "m0-3.5l3.5 6h-7z", escaped(tooltip));
}

void LogPlot::addLimit(double value, std::string_view label, bool isBad) {
  if (std::log10(value) < lowest_ || std::log10(value) > highest_) return;
  marks_ += level(isBad ? "limit bad" : "limit", yOf(value)) + text(kRight, yOf(value) - 4, "end", label, isBad);
}

void LogPlot::addFlag(size_t column, std::string_view label) {
  marks_ += fmt::format("<path class='limit' d='M{:.1f} {}V{}'/>\n", xOf(column), kOddLane + 6, height_ - kRoomBelow) +
            text(xOf(column), kOddLane - 10, "middle", label);
}

void LogPlot::addColumnLabel(size_t column, std::string label) {
  label = shortened(std::move(label));
  const double half = kLetterWidth * static_cast<double>(label.size()) / 2;
  const double centre = std::min(std::max(xOf(column), half), kWidth - half);
  if (centre - half < labelledTo_) return;
  labelledTo_ = centre + half + 8;
  marks_ += fmt::format("<path class='line' d='M{:.1f} {}v4'/>", xOf(column), height_ - kRoomBelow) +
            text(centre, height_ - 8, "middle", label);
}

std::string LogPlot::figure(std::string_view title, std::string_view caption) const {
  constexpr int kMostTicks = 7;
  std::string svg = hasOdd_ ? text(kLeft - 6, kOddLane + 4, "end", "NaN, inf") : "";
  for (int power = lowest_; power <= highest_; power += (highest_ - lowest_) / kMostTicks + 1) {
    const double value = std::pow(10.0, power);
    const std::string label = std::abs(power) <= 3 ? fmt::format("{:g}", value) : fmt::format("1e{}", power);
    svg += level("grid", yOf(value)) + text(kLeft - 6, yOf(value) + 4, "end", label);
  }
  if (!line_.empty()) svg += fmt::format("<path class='{}' d='{}'/>\n", lineClass_, line_);
  return fmt::format(
      "<figure><svg role='img' aria-label='{}' viewBox='0 0 {} {}' height='{}'>\n{}{}</svg>{}</figure>\n",
      escaped(title), kWidth, height_, height_, svg, marks_, element("figcaption", caption));
}

}  // namespace hookscope::report
