#pragma once

#include <string>
#include <string_view>

namespace hookscope::report {

/// An SVG plot of positive values in a row of columns, on a logarithmic axis. NaN and infinities have a lane above it.
/// The CSS classes are those of wholePage(); all text is escaped.
class LogPlot {
 public:
  /// The axis covers whole powers of ten, from `low` to `high`. What lies beyond is drawn at its end.
  LogPlot(size_t columns, double low, double high, int height);

  /// Adds a vertex to the one line.
  void extendLine(std::string_view cssClass, size_t column, double value);
  void addDot(std::string_view cssClass, size_t column, double value, std::string_view tooltip);
  /// A cross for NaN, a triangle for an infinity.
  void addOdd(size_t column, bool isNan, std::string_view tooltip);
  /// A level line, if it lies on the axis.
  void addLimit(double value, std::string_view label, bool isBad);
  /// An upright line.
  void addFlag(size_t column, std::string_view label);
  /// From left to right. One that would run into the last is left out.
  void addColumnLabel(size_t column, std::string label);

  std::string figure(std::string_view title, std::string_view caption) const;

 private:
  double xOf(size_t column) const;
  double yOf(double value) const;

  size_t columns_;
  int lowest_;
  int highest_;
  int height_;
  std::string lineClass_;
  std::string line_;
  bool hasOdd_ = false;
  std::string marks_;
  double labelledTo_ = 0;
};

}  // namespace hookscope::report
