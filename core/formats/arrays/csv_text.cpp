#include "core/formats/arrays/csv_text.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/utf8.h"
#include "core/formats/arrays/csv_numbers.h"

namespace hookscope {
namespace {

bool isUtf8(std::string_view bytes) {
  int owed = 0;
  for (const char c : bytes) {
    const auto byte = static_cast<uint8_t>(c);
    if (((byte & 0xc0) == 0x80) != (owed > 0)) return false;
    owed = owed > 0 ? owed - 1 : (byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0);
  }
  return owed == 0;
}

std::string fromLatin1(std::string_view bytes) {
  std::string wide;
  for (const char c : bytes) wide += {c, '\0'};
  return fromUtf16(wide, false);
}

std::string toUtf8(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    if (bytes.size() % 2 != 0) fail("the file is cut short inside a UTF-16 character");
    return fromUtf16(bytes, bytes[0] == '\xfe');
  }
  if (bytes.size() % 2 == 0 && std::ranges::count(bytes, '\0') * 3 > std::ssize(bytes)) {
    size_t evenZeros = 0;
    for (size_t i = 0; i < bytes.size(); i += 2) evenZeros += bytes[i] == '\0' ? 1 : 0;
    return fromUtf16(bytes, evenZeros * 4 > bytes.size());
  }
  return isUtf8(bytes) ? std::string(bytes) : fromLatin1(bytes);
}

void replaceAll(std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  size_t done = 0;
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, done)) {
    result.append(text, done, at - done).append(to);
    done = at + from.size();
  }
  if (done > 0) text = result.append(text, done);
}

/// East Asian keyboards type U+FF01 to U+FF5E for ASCII's digits, letters and signs.
void narrowFullWidthForms(std::string& text) {
  if (text.find('\xef') == std::string::npos) return;
  for (char narrow = '!'; narrow <= '~'; ++narrow) {
    replaceAll(text, fromUtf16(std::string{static_cast<char>(narrow - ' '), '\xff'}, false), {&narrow, 1});
  }
}

/// A Markdown fence or `# note`, but not a spreadsheet's `#N/A` or `#DIV/0!`, nor a column named `#`.
bool isComment(std::string_view line, char separator) {
  const std::string_view first = trimmed(line.substr(0, line.find_first_of(std::string{separator, '\n'})));
  if (first.starts_with("```")) return true;
  if (!first.starts_with('#') || isMissingValue(first)) return false;
  return first != "#" || separator == ' ';
}

class Splitter {
 public:
  Splitter(std::string_view text, char separator, int firstLine)
      : rest_(text),
        separator_(separator),
        ends_(separator == ' ' ? " \t\n" : std::string{separator, '\n'}),
        line_(firstLine) {}

  std::vector<CsvRow> rows(size_t most = SIZE_MAX) {
    std::vector<CsvRow> found;
    while (!rest_.empty() && found.size() < most) {
      CsvRow row{.line = line_};
      skipSpace();
      if (isComment(rest_, separator_)) {
        advance(rest_.find('\n'));
      } else if (rest_.substr(0, rest_.find('\n')) == kLoneEmptyCell) {
        row.cells.push_back(advance(kLoneEmptyCell.size()));
      } else {
        readCells(row);
      }
      advance(1);
      if (!std::ranges::all_of(row.cells, &std::string_view::empty)) found.push_back(std::move(row));
    }
    return found;
  }

 private:
  std::string_view advance(size_t count) {
    const std::string_view passed = rest_.substr(0, count);
    line_ += static_cast<int>(std::ranges::count(passed, '\n'));
    rest_.remove_prefix(passed.size());
    return passed;
  }
  void skipSpace() { advance(rest_.find_first_not_of(separator_ == '\t' ? " " : " \t")); }
  bool atLineEnd() const { return rest_.empty() || rest_[0] == '\n'; }

  void readCells(CsvRow& row) {
    while (true) {
      row.cells.push_back(readCell());
      if (atLineEnd()) return;
      advance(1);
      skipSpace();
      if (separator_ == ' ' && atLineEnd()) return;
    }
  }

  /// The length of a well-formed quoted cell, or 0. Any other quote is part of the cell's text.
  size_t quotedLength() const {
    if (!rest_.starts_with('"')) return 0;
    size_t close = rest_.find('"', 1);
    while (close != std::string_view::npos && rest_.substr(close).starts_with("\"\"")) {
      close = rest_.find('"', close + 2);
    }
    if (close == std::string_view::npos) return 0;
    const size_t end = rest_.find_first_of(ends_, close);
    const std::string_view quoted = rest_.substr(0, end);
    return trimmed(quoted).size() == close + 1 ? quoted.size() : 0;
  }

  std::string_view readCell() {
    const size_t quoted = quotedLength();
    std::string_view cell = trimmed(advance(quoted > 0 ? quoted : rest_.find_first_of(ends_)));
    if (quoted > 0 || (cell.size() > 1 && cell.starts_with('\'') && cell.ends_with('\''))) {
      cell = trimmed(cell.substr(1, cell.size() - 2));
    }
    return cell;
  }

  std::string_view rest_;
  char separator_;
  std::string ends_;
  int line_;
};

/// The one that makes the most numbers, and the fewest other cells, of the first rows. Rarer ones win a tie,
/// since commas and spaces also occur inside numbers.
char guessSeparator(std::string_view text) {
  constexpr size_t kRowsSampled = 200;
  char best = '\0';
  int64_t bestScore = 0;
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    int64_t score = 0;
    for (const CsvRow& row : Splitter(text, separator, 1).rows(kRowsSampled)) {
      const int64_t numbers = std::ranges::count_if(row.cells, isCsvNumber);
      const int64_t others = std::ssize(row.cells) - numbers - std::ranges::count(row.cells, "");
      if (numbers > 0 && row.cells.size() > 1) score += numbers - others;
    }
    if (score > bestScore) {
      best = separator;
      bestScore = score;
    }
  }
  if (best != '\0') return best;
  const std::string_view whole = trimmed(text);
  const size_t inLastLine = whole.find_first_of("\t;|", whole.rfind('\n') + 1);
  return inLastLine == std::string_view::npos ? ',' : whole[inLastLine];
}

}  // namespace

std::string decodeCsvText(std::string_view bytes) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 12> kPlainForms{{
      {"\r\n", "\n"},
      {"\r", "\n"},
      {"\x1a", ""},    // DOS's end of file
      {"\ufeff", ""},  // A byte order mark, also where files were joined
      {"\u200b", ""},
      {"\u00a0", " "},
      {"\u202f", " "},
      {"\u2009", " "},
      {"\u2212", "-"},
      {"\u2013", "-"},
      {"\u2019", "'"},
      {"\u221e", "inf"},
  }};
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xd0\xcf\x11\xe0")) {
    throw error("this is a spreadsheet or an archive, not text").withHint("Export the sheet as CSV.");
  }
  std::string text = toUtf8(bytes);
  if (text.find('\0') != std::string::npos) fail("this is a binary file, not text");
  for (const auto& [from, to] : kPlainForms) replaceAll(text, from, to);
  narrowFullWidthForms(text);
  return text;
}

CsvRows splitCsvRows(std::string_view text) {
  const std::string_view firstLine = text.substr(0, text.find('\n'));
  const std::string_view declaration = firstLine.substr(firstLine.starts_with('"') ? 1 : 0);
  if (declaration.size() > 4 && lowerCase(declaration.substr(0, 4)) == "sep=") {  // Excel's own hint
    return {declaration[4], Splitter(text.substr(firstLine.size()), declaration[4], 1).rows()};
  }
  const char separator = guessSeparator(text);
  return {separator, Splitter(text, separator, 1).rows()};
}

}  // namespace hookscope
