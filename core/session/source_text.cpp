#include "core/session/source_text.h"

#include <algorithm>
#include <charconv>

#include "core/base/text.h"
#include "core/base/utf8.h"

namespace hookscope {
namespace {

constexpr size_t kLongestQuotedLine = 240;

std::string decoded(std::string_view bytes) {
  if (bytes.size() < 2) return std::string(bytes);
  if (bytes.starts_with("\xFE\xFF") || (bytes[0] == 0 && bytes[1] != 0)) return fromUtf16(bytes, true);
  if (bytes.starts_with("\xFF\xFE") || (bytes[0] != 0 && bytes[1] == 0)) return fromUtf16(bytes, false);
  return std::string(bytes);
}

/// The fence's lines stay, empty, so that the others keep their numbers.
void dropFence(std::string& text) {
  const std::string_view body = trimmed(text);
  if (!body.starts_with("```") || !body.ends_with("\n```")) return;
  const size_t start = body.data() - text.data();
  text.erase(start + body.size() - 3, 3);
  text.erase(start, text.find('\n', start) - start);
}

/// How many characters the escape at the start of `rest` takes, and text as long as what it stands for.
std::pair<int, std::string> readEscape(std::string_view rest) {
  const int digits = rest.starts_with("\\u") ? 4 : rest.starts_with("\\U") ? 8 : 0;
  if (digits == 0 || rest.size() < 2 + digits) return {2, "?"};
  uint32_t code = 0;
  std::from_chars(rest.data() + 2, rest.data() + 2 + digits, code, 16);
  return {2 + digits, utf8(code)};
}

}  // namespace

SourceText::SourceText(std::string_view bytes, std::string file) : file_(std::move(file)) {
  const std::string whole = decoded(bytes);
  std::string_view rest = whole;
  while (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  for (size_t i = 0; i < rest.size(); ++i) {
    if (rest.substr(i, 2) == "\r\n") continue;
    text_ += rest[i] == '\r' ? '\n' : rest[i];
  }
  dropFence(text_);
  findLines();
}

void SourceText::findLines() {
  lineStarts_ = {0};
  for (size_t end = text_.find('\n'); end != std::string::npos; end = text_.find('\n', end + 1)) {
    lineStarts_.push_back(end + 1);
  }
}

bool SourceText::mendSpacesAt(int line, int column) {
  constexpr std::string_view kNoBreakSpace = "\u00A0";
  const std::string_view rest = from(line, column);
  if (!rest.starts_with(kNoBreakSpace)) return false;
  for (size_t at = rest.data() - text_.data(); text_.compare(at, kNoBreakSpace.size(), kNoBreakSpace) == 0; ++at) {
    text_.replace(at, kNoBreakSpace.size(), " ");
  }
  findLines();
  return true;
}

std::string_view SourceText::line(int number) const {
  if (number < 1 || number > lineStarts_.size()) return {};
  const size_t start = lineStarts_[number - 1];
  const size_t end = number < lineStarts_.size() ? lineStarts_[number] - 1 : text_.size();
  return std::string_view(text_).substr(start, end - start);
}

std::string_view SourceText::from(int line, int column) const {
  std::string_view rest = this->line(line);
  for (; column > 1 && !rest.empty(); --column) {
    rest.remove_prefix(1);
    while (!rest.empty() && continuesCharacter(rest.front())) rest.remove_prefix(1);
  }
  return rest;
}

FilePlace SourceText::place(int line, int column, int length) const {
  const std::string_view whole = this->line(line);
  std::string quoted(whole.size() <= kLongestQuotedLine ? whole : "");
  // A tab would push the line out from over its marks, and other controls would act on the terminal.
  std::ranges::replace_if(quoted, [](char c) { return c >= 0 && c < ' '; }, ' ');
  return {file_, line, column, length, std::move(quoted)};
}

std::vector<KeyPlaces::Run> SourceText::runsOfString(int line, int column) const {
  std::string_view rest = from(line, column);
  if (!rest.starts_with('"') && !rest.starts_with('\'')) return {};
  const bool hasEscapes = rest.front() == '"';
  const std::string quotes(rest.starts_with(std::string(3, rest.front())) ? 3 : 1, rest.front());
  const auto skip = [&](size_t bytes) {
    column += characterCount(rest.substr(0, bytes));
    rest.remove_prefix(std::min(bytes, rest.size()));
  };
  const auto nextLine = [&] {
    rest = this->line(++line);
    column = 1;
  };
  skip(quotes.size());
  if (rest.empty()) nextLine();

  std::vector<KeyPlaces::Run> runs;
  int offset = 0;
  const auto add = [&](std::string_view text, int length) {
    runs.push_back({offset, std::string(text), place(line, column, length)});
    offset += static_cast<int>(text.size());
  };
  while (line <= lineStarts_.size()) {
    const size_t escape = hasEscapes ? rest.find('\\') : std::string_view::npos;
    const std::string_view plain = rest.substr(0, std::min(escape, rest.substr(0, escape).find(quotes)));
    add(plain, characterCount(plain));
    skip(plain.size());
    if (rest.starts_with(quotes)) break;
    if (rest.empty()) {
      ++offset;
      nextLine();
    } else if (rest.find_first_not_of(" \t", 1) == std::string_view::npos) {
      // A backslash at the end of a line swallows all the space after it.
      for (rest = {}; rest.empty() && line <= lineStarts_.size(); skip(rest.find_first_not_of(" \t"))) nextLine();
    } else {
      const auto [width, text] = readEscape(rest);
      add(text, width);
      skip(width);
    }
  }
  return runs;
}

}  // namespace hookscope
