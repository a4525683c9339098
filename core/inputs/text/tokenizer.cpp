#include "core/inputs/text/tokenizer.h"

#include <algorithm>

#include "core/inputs/text/unicode.h"

namespace hookscope::text {
namespace {

/// Plain text, or else an added token.
struct Segment {
  Word word;
  std::optional<int64_t> id;
};

/// For each byte, whether it is part of a match.
std::vector<bool> matchedBytes(const Pattern& pattern, std::string_view text) {
  std::vector<bool> matched(text.size());
  for (const Stretch& part : pattern.cut(text))
    std::fill_n(matched.begin() + part.begin, part.end - part.begin, part.isMatch);
  return matched;
}

const AddedToken* longestAt(const std::vector<AddedToken>& added, bool isNormalized, std::string_view rest) {
  const AddedToken* longest = nullptr;
  for (const AddedToken& token : added) {
    if (token.isNormalized != isNormalized || token.content.empty() || !rest.starts_with(token.content)) continue;
    if (longest == nullptr || token.content.size() > longest->content.size()) longest = &token;
  }
  return longest;
}

std::vector<Segment> segments(const std::vector<AddedToken>& added, bool isNormalized, const Word& whole) {
  static const Pattern spaces(R"(\s+)");
  static const Pattern letters(R"([\w\p{M}]+)");
  const std::string_view text = whole.text;
  const std::vector<bool> isSpace = matchedBytes(spaces, text);
  const std::vector<bool> isLetter = matchedBytes(letters, text);
  std::vector<Segment> found;
  size_t done = 0;
  const auto addPlain = [&](size_t end) {
    if (end > done) found.push_back({{whole.text.substr(done, end - done), whole.isFirst && done == 0}});
  };
  for (size_t at = 0; at < text.size();) {
    const AddedToken* const token = longestAt(added, isNormalized, text.substr(at));
    size_t begin = at;
    at += token == nullptr ? 1 : token->content.size();
    if (token == nullptr) continue;
    if (token->isWholeWord && ((begin > 0 && isLetter[begin - 1]) || (at < text.size() && isLetter[at]))) continue;
    while (token->takesSpaceBefore && begin > done && isSpace[begin - 1]) --begin;
    addPlain(begin);
    found.push_back({.id = token->id});
    done = at;
    while (token->takesSpaceAfter && done < text.size() && isSpace[done]) ++done;
  }
  addPlain(text.size());
  return found;
}

}  // namespace

Ids Tokenizer::encodeBare(const std::string& text) const {
  checkTextSize(text.size());
  characters(text);  // Refuses what is not UTF-8.
  Ids ids;
  for (const Segment& raw : segments(added, false, {text, true})) {
    const std::vector<Segment> parts =
        raw.id ? std::vector{raw} : segments(added, true, {normalize(raw.word.text), raw.word.isFirst});
    for (const Segment& part : parts) {
      if (part.id) {
        ids.push_back(*part.id);
        continue;
      }
      for (const Word& word : split(part.word))
        std::ranges::copy(subwords(vocabulary, word.text), std::back_inserter(ids));
    }
  }
  return ids;
}

Ids Tokenizer::encode(const std::string& text) const {
  Ids ids = opening;
  std::ranges::copy(encodeBare(text), std::back_inserter(ids));
  std::ranges::copy(closing, std::back_inserter(ids));
  return ids;
}

std::string Tokenizer::token(int64_t id) const {
  for (const Vocabulary* const tokens : {&addedVocabulary, &vocabulary}) {
    if (std::string spelled = tokens->tokenOf(id); !spelled.empty()) return spelled;
  }
  return std::to_string(id);
}

std::string Tokenizer::label(int64_t id) const {
  if (!addedVocabulary.tokenOf(id).empty()) return token(id);
  const std::string bytes = isByteLevel ? unspellBytes(token(id)) : token(id);
  std::string shown;
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view letter = rest.substr(0, characterSize(rest));
    if (letter.empty()) shown += fmt::format("<0x{:02X}>", static_cast<uint8_t>(rest.front()));
    shown += letter == "▁" && !isByteLevel ? " " : letter;
    rest.remove_prefix(std::max<size_t>(1, letter.size()));
  }
  return shown;
}

}  // namespace hookscope::text
