// Finds the table of numbers in a CSV file. A row is left out only where it cannot be data.
#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "core/base/text.h"
#include "core/formats/arrays/csv_numbers.h"
#include "core/formats/arrays/formats.h"

namespace hookscope {
namespace {

using Rows = std::vector<CsvRow>;

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isLetter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
bool isWholeNumber(std::string_view cell) { return !cell.empty() && std::ranges::all_of(cell, isDigit); }

/// A number, a gap, or a number gone wrong: `1.O`, `12%`, `5 kg`.
bool looksLikeValue(std::string_view cell) {
  if (isCsvNumber(cell) || isMissingValue(cell)) return true;
  const auto first = std::ranges::find_if(cell, [](char c) { return isDigit(c) || isLetter(c); });
  return first != cell.end() && isDigit(*first) && std::ranges::count_if(cell, isLetter) <= 2 &&
         std::all_of(cell.begin(), first, [](char c) { return c != '_' && c != '#'; });
}

size_t filledCount(const CsvRow& row) { return row.cells.size() - std::ranges::count(row.cells, ""); }
bool isAllNumbers(const CsvRow& row) { return std::ranges::count_if(row.cells, isCsvNumber) == filledCount(row); }
bool isAllWords(const CsvRow& row) { return std::ranges::none_of(row.cells, looksLikeValue); }

/// `Exported,2024`: narrower than the table, and led by something that is no number.
bool isCaption(const CsvRow& row, size_t width) {
  const std::string_view first = *std::ranges::find_if_not(row.cells, &std::string_view::empty);
  return isAllWords(row) || (filledCount(row) < width && !isCsvNumber(first) && !isMissingValue(first));
}

/// `about 0.5`. In a table of one column, no neighbouring cell shows that such a row is data.
bool holdsAFraction(const CsvRow& row) {
  return std::ranges::any_of(split(row.cell(0), ' '), [](std::string_view word) {
    return isCsvNumber(word) && word.find_first_of(".,") < word.size() - 1;
  });
}

/// The usual count of cells in the rows that hold numbers.
size_t usualWidth(const Rows& rows) {
  std::map<size_t, size_t> cellsByWidth;
  for (const CsvRow& row : rows) {
    if (!isAllWords(row)) cellsByWidth[filledCount(row)] += 1 + std::ranges::count_if(row.cells, isCsvNumber);
  }
  if (cellsByWidth.empty()) fail("the file holds no numbers");
  return std::ranges::max_element(cellsByWidth, {}, [](const auto& entry) { return entry.second; })->first;
}

/// True if the cells from `start` on are 0, 1, 2, …: what pandas calls columns that have no names.
bool countsFromZero(const CsvRow& row, size_t start) {
  for (size_t column = start; column < row.cells.size(); ++column) {
    if (row.cells[column] != std::to_string(column - start)) return false;
  }
  return row.cells.size() > start;
}

struct Table {
  std::optional<CsvRow> header;
  Rows body;
};

Table findTable(Rows rows) {
  const size_t width = usualWidth(rows);
  if (width > 1) std::erase_if(rows, [](const CsvRow& row) { return row.cell(0) == kLoneEmptyCell; });
  const auto isData = [&](const CsvRow& row) { return filledCount(row) >= width && !isAllWords(row); };
  const auto isHeader = [&](const CsvRow& row) {
    if (filledCount(row) + 1 == width && row.cell(0).empty() && countsFromZero(row, 1)) return true;
    return isAllWords(row) && filledCount(row) + 1 >= width && row.cells.size() >= width;
  };
  // Anything narrow may stand above a header; without one, only what cannot be a damaged row of numbers.
  auto begin = std::ranges::find_if(rows, isData);
  while (begin != rows.begin() && !isHeader(begin[-1])) --begin;
  Table table;
  if (begin != rows.begin()) table.header = begin[-1];
  while (begin != rows.end() && isCaption(*begin, width)) ++begin;
  if (width == 1 && begin != rows.begin() && holdsAFraction(begin[-1])) {
    --begin;
    table.header.reset();
  }
  auto end = rows.end();
  while (end != begin && filledCount(end[-1]) == 1 && width > 1 && isAllWords(end[-1])) --end;
  for (auto row = begin; row != end; ++row) {
    if (!table.header || row->cells != table.header->cells) table.body.push_back(std::move(*row));
  }
  if (table.body.empty()) fail("the file holds no numbers");
  return table;
}

void refuseNumberedHeader(const Table& table) {
  const auto hasFractions = [](const CsvRow& row) {
    return std::ranges::all_of(row.cells, [](auto cell) { return cell.find_first_of(".,eEnN") != cell.npos; });
  };
  const Rows& body = table.body;
  if (table.header || body.size() < 2 || body[0].cells.size() < 2 || !countsFromZero(body[0], 0) ||
      !std::all_of(body.begin() + 1, body.end(), hasFractions)) {
    return;
  }
  throw CsvError(body[0].line, error("this row could be data, or the column numbers that pandas writes")
                                   .withHint("Delete the line if it is a header; else write its 0 as 0.0."));
}

/// The row numbers that pandas and R write under an empty name.
bool hasIndexColumn(const Table& table) {
  if (!table.header || filledCount(*table.header) == 0) return false;
  const std::string_view name = table.header->cell(0);
  if (!name.empty() && name != "Unnamed: 0" && name != "#") return false;
  std::set<std::string_view> seen;
  return std::ranges::all_of(table.body, [&](const CsvRow& row) {
    return filledCount(row) > 1 && isWholeNumber(row.cell(0)) && seen.insert(row.cell(0)).second;
  });
}

/// Those that have a name or a value, but for an index.
std::vector<size_t> usedColumns(const Table& table) {
  std::vector<bool> isUsed;
  const auto note = [&](const CsvRow& row) {
    isUsed.resize(std::max(isUsed.size(), row.cells.size()));
    for (size_t column = 0; column < row.cells.size(); ++column) {
      if (!row.cells[column].empty()) isUsed[column] = true;
    }
  };
  std::ranges::for_each(table.body, note);
  const size_t widest = isUsed.size();
  if (table.header && table.header->cells.size() == widest) note(*table.header);
  std::vector<size_t> columns;
  for (size_t column = hasIndexColumn(table) ? 1 : 0; column < widest; ++column) {
    if (isUsed[column]) columns.push_back(column);
  }
  return columns;
}

Error cellFault(const Table& table, const CsvRow& row, size_t column) {
  constexpr size_t kMostShown = 40;
  const std::string_view cell = row.cell(column);
  std::string where = fmt::format("column {}", column + 1);
  if (table.header && !table.header->cell(column).empty()) where += fmt::format(" ({})", table.header->cell(column));
  const bool isEmpty = cell.empty() || cell == kLoneEmptyCell;
  if (isEmpty || isMissingValue(cell)) {
    return error("{} has no value{}", where, isEmpty ? "" : fmt::format(", only \"{}\"", cell))
        .withHint("Fill it in, write nan, or delete the row.");
  }
  const bool holdsNumbers =
      std::ranges::any_of(table.body, [&](const CsvRow& other) { return isCsvNumber(other.cell(column)); });
  return error("{}: \"{}{}\" is not a number", where, cell.substr(0, kMostShown), cell.size() > kMostShown ? "…" : "")
      .withHint(holdsNumbers ? "Below the header, every cell must be a plain number such as -1.5, without units."
                             : "No cell of this column is a plain number. Delete the column, or encode it as numbers.");
}

/// `a,b` above `1,5,2,5`.
void refuseSplitDecimals(const Rows& allRows, const Table& table) {
  const auto first = std::ranges::find(allRows, table.body[0].line, &CsvRow::line);
  if (first == allRows.begin() || table.header) return;
  const CsvRow& names = first[-1];
  const auto isDoubled = [&](const CsvRow& row) {
    return row.cells.size() == 2 * names.cells.size() && std::ranges::none_of(row.cells, [](std::string_view cell) {
             return cell.find('.') != std::string_view::npos;
           });
  };
  if (names.cells.size() < 2 || !std::ranges::all_of(table.body, isDoubled)) return;
  throw CsvError(
      names.line,
      error("this line names {} columns, but the rows have twice as many", names.cells.size())
          .withHint("Decimal commas need semicolons between the cells. If this line is a title, delete it."));
}

void checkCells(const Table& table, const std::vector<size_t>& columns) {
  const size_t width = usualWidth(table.body);
  for (const CsvRow& row : table.body) {
    if (isAllNumbers(row) && (filledCount(row) > width || row.cells.size() < width)) {
      throw CsvError(row.line, error("other rows have {} values, but this one has {}", width, filledCount(row))
                                   .withHint("Make all rows equally long. Decimal commas need semicolons between "
                                             "the cells."));
    }
  }
  for (const CsvRow& row : table.body) {
    for (const size_t column : columns) {
      if (!isCsvNumber(row.cell(column))) throw CsvError(row.line, cellFault(table, row, column));
    }
  }
}

/// One column with decimal commas has no separator, and looks like two columns of whole numbers.
void joinDecimalCommas(Table& table, int64_t expectedColumns, const std::vector<CsvRow>& allRows) {
  const auto joined = [](const CsvRow& row) {
    return std::string_view(row.cells.front().begin(), row.cells.back().end());
  };
  const auto isOneNumber = [&](const CsvRow& row) {
    if (row.cells.size() != 2) return row.cells.size() == 1;
    return filledCount(row) == 2 && row.cells[0].find('.') == std::string_view::npos && isCsvNumber(joined(row));
  };
  const auto cannotBeTwoNumbers = [](const CsvRow& row) {
    return row.cells.size() == 2 && (row.cells[0] == "-0" || row.cells[0].find(' ') != std::string_view::npos ||
                                     (row.cells[1].size() > 1 && row.cells[1][0] == '0'));
  };
  const auto pair = std::ranges::find(table.body, 2, [](const CsvRow& row) { return row.cells.size(); });
  if (pair == table.body.end() || !std::ranges::all_of(table.body, isOneNumber) || expectedColumns == 2 ||
      (table.header && table.header->cells.size() == 2)) {
    return;
  }
  const bool isNamedAsOne = allRows[0].line < table.body[0].line && allRows[0].cells.size() == 1;
  if (!std::ranges::any_of(table.body, cannotBeTwoNumbers) && !(isNamedAsOne && expectedColumns == 1)) {
    if (!isNamedAsOne) return;
    throw CsvError(pair->line, error("\"{}\" could be one number or two", joined(*pair))
                                   .withHint("Write a decimal point, or name both columns in a header."));
  }
  for (CsvRow& row : table.body) row.cells = {joined(row)};
}

}  // namespace

StoredTensor readCsv(const Bytes& bytes, const std::string& fileName, int64_t columns) {
  constexpr size_t kMostBytes = size_t{1} << 30;
  if (bytes.size > kMostBytes) {
    throw error("the table is larger than {} GiB", kMostBytes >> 30).withHint("Save it with numpy.save instead.");
  }
  const std::string text = decodeCsvText(bytes.view());
  try {
    const CsvRows split = splitCsvRows(text);
    Table table = findTable(split.rows);
    if (split.separator == ',') {
      joinDecimalCommas(table, columns, split.rows);
      refuseSplitDecimals(split.rows, table);
    }
    refuseNumberedHeader(table);
    const std::vector<size_t> used = usedColumns(table);
    checkCells(table, used);
    return parseCsvNumbers(table.body, used, split.separator);
  } catch (const CsvError& failure) {
    throw Error(failure).at({.file = fileName, .line = failure.line});
  }
}

}  // namespace hookscope
