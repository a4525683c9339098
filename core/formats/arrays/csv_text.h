#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hookscope {

/// How a table of one column tells a missing value from a blank line. It keeps its quotes.
constexpr std::string_view kLoneEmptyCell = "\"\"";

struct CsvRow {
  int line = 0;
  /// Without quotes, or space at their ends.
  std::vector<std::string_view> cells;

  /// Empty beyond the row's end.
  std::string_view cell(size_t column) const { return column < cells.size() ? cells[column] : std::string_view(); }
};

struct CsvRows {
  char separator = ',';  ///< A space stands for any run of spaces and tabs.
  /// Without the blank ones and comments.
  std::vector<CsvRow> rows;
};

/// From UTF-8, UTF-16 or an 8-bit code page, with plain line ends, spaces and minus signs.
std::string decodeCsvText(std::string_view bytes);
/// Finds the separator too. The cells point into `text`.
CsvRows splitCsvRows(std::string_view text);

}  // namespace hookscope
