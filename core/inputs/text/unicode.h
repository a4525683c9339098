#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace hookscope::text {

/// Fails past the longest text that is tokenized. A tokenizer's steps can each multiply a text's length.
void checkTextSize(size_t bytes);

/// Invalid UTF-8 is an Error.
std::u32string codePoints(std::string_view text);
/// The bytes of the first character, or 0 if the text does not start with a whole one.
size_t characterSize(std::string_view text);
std::vector<std::string_view> characters(std::string_view text);
/// What a reader takes for one character: a letter with its accents, or a joined emoji.
std::vector<std::string_view> graphemes(std::string_view text);
std::string lowered(std::string_view text);
std::string normalForm(std::string_view text, bool isComposed, bool isCompatible);

/// Byte-level vocabularies spell each byte as a printable character, such as Ġ for a space.
std::string spellBytes(std::string_view bytes);
std::string unspellBytes(std::string_view spelled);

/// A stretch of a text that a pattern cut up.
struct Stretch {
  size_t begin = 0;
  size_t end = 0;
  bool isMatch = false;
};

/// A regular expression over Unicode.
class Pattern {
 public:
  explicit Pattern(const std::string& expression, bool isLiteral = false);

  /// The matches and what lies between them, in order. The text must be valid UTF-8.
  std::vector<Stretch> cut(std::string_view text) const;
  std::string replace(std::string_view text, std::string_view replacement) const;

 private:
  std::shared_ptr<void> code_;
};

}  // namespace hookscope::text
