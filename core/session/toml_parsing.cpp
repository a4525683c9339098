#include "core/session/toml_parsing.h"

#include <algorithm>

#include "core/base/text.h"

namespace hookscope {
namespace {

bool mentions(std::string_view text, std::string_view word) { return text.find(word) != std::string_view::npos; }

std::string syntaxHint(std::string_view description, std::string_view line) {
  if (mentions(description, "utf-8")) return "Save the file as UTF-8.";
  if (mentions(line, "\\") && (mentions(description, "escape") || mentions(description, "unicode")))
    return kBackslashHint;
  if (mentions(line, "“") || mentions(line, "”") || mentions(line, "‘") || mentions(line, "’")) {
    return "Use straight quotes.";
  }
  if (mentions(line, "\u00A0")) return "This line holds a no-break space. Type a plain one.";
  if (line.starts_with("<<<<<<<")) return "The file holds an unresolved merge conflict.";
  if (mentions(description, "redefine")) {
    return line.starts_with('[') ? "A table can stand only once; each hook starts with [[hook]], in double brackets."
                                 : "A key can stand only once in its table. Is a [[hook]] line missing above it?";
  }
  if (mentions(description, "inline table"))
    return "A { … } must be closed, with commas between its keys and none after.";
  const size_t equals = line.find('=');
  if (equals == std::string_view::npos) return "Each line is a [table], a key = value or a # comment.";
  const std::string_view value = trimmed(line.substr(equals + 1));
  if (value.find_first_of("\"'[{") != 0) return "Text goes in quotes, and true and false are in lower case.";
  if (mentions(description, "string")) return "Close the quotes. Text of several lines goes in triple quotes.";
  return {};
}

Error syntaxError(const toml::parse_error& failure, const SourceText& source) {
  const auto line = static_cast<int>(failure.source().begin.line);
  std::string_view description = failure.description();
  const std::string hint = syntaxHint(description, trimmed(source.line(line)));
  if (description.starts_with("Error while parsing")) description.remove_prefix(description.find(": ") + 2);
  return error("this is not valid TOML: {}", description)
      .at(source.place(line, static_cast<int>(failure.source().begin.column), 1))
      .withHint(hint);
}

/// toml++ bounds the nesting of brackets, but overflows the stack on a key such as `a.a.a…`.
void checkLimits(const SourceText& source) {
  constexpr size_t kMostBytes = size_t{64} << 20;
  constexpr int kMostKeyParts = 32;
  const std::string_view text = source.text();
  if (text.size() > kMostBytes) {
    throw error("the file is larger than {} MiB", kMostBytes >> 20)
        .at(source.place(1, 1, 1))
        .withHint("Put large inputs into a `file`.");
  }
  int dots = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'' || c == '#') at = endOfStringOrComment(text, at) - 1;
    if (c == ',' || c == '=' || c == '\n') dots = 0;
    if (c != '.' || ++dots < kMostKeyParts) continue;
    const auto line = static_cast<int>(std::ranges::count(text.substr(0, at), '\n') + 1);
    throw error("a key has more than {} parts", kMostKeyParts).at(source.place(line, 1, 1));
  }
}

}  // namespace

toml::table parseToml(const SourceText& source) {
  checkLimits(source);
  // Only the parser knows which no-break spaces stand outside strings, and it stops at each.
  constexpr int kMostMends = 1000;
  SourceText mended = source;
  for (int mends = 0;; ++mends) {
    try {
      return toml::parse(mended.text());
    } catch (const toml::parse_error& failure) {
      const toml::source_position at = failure.source().begin;
      if (mends == kMostMends || !mended.mendSpacesAt(static_cast<int>(at.line), static_cast<int>(at.column))) {
        throw syntaxError(failure, mended);
      }
    }
  }
}

size_t endOfStringOrComment(std::string_view text, size_t start) {
  const char quote = text[start];
  if (quote == '#') return std::min(text.find('\n', start), text.size());
  const std::string closing(text.substr(start).starts_with(std::string(3, quote)) ? 3 : 1, quote);
  size_t at = start + closing.size();
  while (at < text.size() && !text.substr(at).starts_with(closing)) at += quote == '"' && text[at] == '\\' ? 2 : 1;
  // A long string may itself end in quotes.
  return std::min(closing.size() == 1 ? at + 1 : text.find_first_not_of(quote, at), text.size());
}

}  // namespace hookscope
