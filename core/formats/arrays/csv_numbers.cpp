#include "core/formats/arrays/csv_numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "core/base/text.h"

namespace hookscope {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool isDigits(std::string_view text) { return text.find_first_not_of(kDigits) == std::string_view::npos; }

/// `1,234,567` or, as in India, `12,34,567`.
bool isGrouped(std::string_view whole, char mark) {
  const std::vector<std::string_view> groups = split(whole, mark);
  if (groups[0].empty() || groups[0].size() > 3 || groups[0][0] == '0' || groups.back().size() != 3) return false;
  return std::ranges::all_of(groups, isDigits) && std::all_of(groups.begin() + 1, groups.end(), [&](auto group) {
           return group.size() == 3 || (group.size() == 2 && mark == ',' && groups[0].size() < 3);
         });
}

struct Reading {
  std::string plain;  ///< As std::from_chars takes it.
  bool isWhole = false;
  bool isGrouped = false;
};

std::optional<Reading> readWord(std::string_view sign, std::string_view text) {
  const std::string word = lowerCase(text);
  if (word == "nan" || word == "inf" || word == "infinity") return Reading{std::string(sign) + word};
  if (sign.empty() && (word == "true" || word == "false")) return Reading{word == "true" ? "1" : "0", true};
  return std::nullopt;
}

std::optional<Reading> readNumber(std::string_view cell, char decimalMark) {
  const std::string_view sign = cell.starts_with('-') ? "-" : "";
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  if (cell.find_first_of(kDigits) == std::string_view::npos) return readWord(sign, cell);

  const size_t exponentAt = cell.find_first_of("eEdD");  // Fortran writes a D.
  const std::string_view mantissa = cell.substr(0, exponentAt);
  const size_t markAt = mantissa.find(decimalMark);
  const std::string_view whole = mantissa.substr(0, markAt);
  const std::string_view fraction = markAt == std::string_view::npos ? "" : mantissa.substr(markAt + 1);
  if (!isDigits(fraction) || whole.size() + fraction.size() == 0) return std::nullopt;

  Reading reading{std::string(sign).append(whole), markAt == std::string_view::npos};
  if (const size_t other = whole.find_first_not_of(kDigits); other != std::string_view::npos) {
    const char mark = whole[other];
    if (std::string_view(".,' _").find(mark) == std::string_view::npos || !isGrouped(whole, mark)) return std::nullopt;
    if (exponentAt != std::string_view::npos) return std::nullopt;
    std::erase(reading.plain, mark);
    reading.isGrouped = mark == '.' || mark == ',';
  }
  if (!reading.isWhole) reading.plain.append(".").append(fraction);
  if (exponentAt != std::string_view::npos) {
    const std::string_view exponent = cell.substr(exponentAt + 1);
    const std::string_view digits = exponent.substr(exponent.starts_with('-') || exponent.starts_with('+') ? 1 : 0);
    if (digits.empty() || !isDigits(digits)) return std::nullopt;
    reading.plain.append("e").append(exponent);
    reading.isWhole = false;
  }
  return reading;
}

struct Witness {
  int line = 0;
  std::string_view cell;
};

/// What the cells of a table say about its decimal mark.
struct Evidence {
  std::optional<Witness> point;        ///< `0.5`
  std::optional<Witness> comma;        ///< `0,5`
  std::optional<Witness> unsurePoint;  ///< `1.234`
  std::optional<Witness> unsureComma;  ///< `1,234`
  bool hasGroups = false;              ///< `1,234.5`
  bool hasBareIntegers = false;

  void add(const Witness& witness) {
    const std::optional<Reading> withPoint = readNumber(witness.cell, '.');
    const std::optional<Reading> withComma = readNumber(witness.cell, ',');
    std::optional<Witness>* kind = nullptr;
    if (!withPoint || !withComma) {
      kind = withPoint ? &point : &comma;
      hasGroups |= (withPoint ? withPoint : withComma)->isGrouped;
    } else if (withPoint->isGrouped || withComma->isGrouped) {
      kind = withComma->isGrouped ? &unsurePoint : &unsureComma;
    } else {
      hasBareIntegers |= withPoint->isWhole;
    }
    if (kind != nullptr && !*kind) *kind = witness;
  }

  char decimalMark(char separator) const {
    if (point && comma) {
      const auto [first, second] = point->line <= comma->line ? std::pair(*point, *comma) : std::pair(*comma, *point);
      throw CsvError(second.line, error("\"{}\" has another decimal mark than \"{}\" in line {}", second.cell,
                                        first.cell, first.line)
                                      .withHint("Write all numbers with a decimal point."));
    }
    if (point || comma) {
      if (const auto& other = point ? unsureComma : unsurePoint; other && !hasGroups) throw ambiguous(*other);
      return point ? '.' : ',';
    }
    // A table with semicolons comes from a place where the comma is the decimal mark, and the point may group.
    if (unsureComma && (unsurePoint || separator != ';')) throw ambiguous(*unsureComma);
    if (unsurePoint && separator == ';' && hasBareIntegers) throw ambiguous(*unsurePoint);
    return unsureComma ? ',' : '.';
  }

  static CsvError ambiguous(const Witness& witness) {
    return {witness.line, error("\"{}\" could be a fraction or a number of thousands", witness.cell)
                              .withHint("Save the table with commas between cells, decimal points and no marks "
                                        "between thousands.")};
  }
};

template <class Number>
bool parseInto(const std::string& plain, std::string& bytes) {
  Number value{};
  const bool fits = std::from_chars(plain.data(), plain.data() + plain.size(), value).ec == std::errc();
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  return fits;
}

}  // namespace

bool isCsvNumber(std::string_view cell) { return readNumber(cell, '.') || readNumber(cell, ','); }

bool isMissingValue(std::string_view cell) {
  constexpr std::array<std::string_view, 13> kMarks{"na", "n/a", "#n/a", "#na",     "<na>", "null",  "none",
                                                    "-",  "--",  "?",    "missing", "nat",  "\u2014"};
  const std::string word = lowerCase(cell);
  const bool isFormulaError = word.starts_with('#') && word.find(' ') == std::string::npos &&
                              (word.ends_with('!') || word.ends_with('?') || word == "#nv");
  return isFormulaError || cell == kLoneEmptyCell || std::ranges::count(kMarks, word) > 0;
}

StoredTensor parseCsvNumbers(const std::vector<CsvRow>& rows, const std::vector<size_t>& columns, char separator) {
  Evidence evidence;
  for (const CsvRow& row : rows) {
    for (const size_t column : columns) evidence.add({row.line, row.cell(column)});
  }
  const char decimalMark = evidence.decimalMark(separator);

  // Token ids and seeds need all 64 bits, which a double lacks.
  bool allWhole = true;
  std::string integers;
  std::string reals;
  for (const CsvRow& row : rows) {
    for (const size_t column : columns) {
      const Reading reading = readNumber(row.cell(column), decimalMark).value();
      allWhole = allWhole && reading.isWhole && parseInto<int64_t>(reading.plain, integers);
      if (!parseInto<double>(reading.plain, reals)) {
        throw CsvError(row.line, error("column {}: {} is beyond float64's range", column + 1, row.cell(column)));
      }
    }
  }
  return {allWhole ? DType::Int64 : DType::Float64,
          {std::ssize(rows), std::ssize(columns)},
          Bytes::from(std::move(allWhole ? integers : reals))};
}

}  // namespace hookscope
