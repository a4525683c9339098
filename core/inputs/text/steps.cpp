#include "core/inputs/text/steps.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "core/inputs/text/unicode.h"

namespace hookscope::text {
namespace {

constexpr const char* kSpace = R"(\p{White_Space})";
constexpr const char* kPunctuation = R"([\p{P}!-/:-@\[-`{-~])";

std::string fromBase64(std::string_view encoded) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t held = 0;
  int bits = 0;
  for (const char digit : encoded.substr(0, encoded.find('='))) {
    const size_t value = kDigits.find(digit);
    if (value == std::string_view::npos) fail("the character map is not in Base64");
    held = held << 6 | value;
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes += static_cast<char>(held >> bits);
  }
  return bytes;
}

/// SentencePiece's replacements: the size of a double-array trie, the trie, and the strings that its leaves point to.
class CharacterMap {
 public:
  explicit CharacterMap(std::string blob) : blob_(std::move(blob)), trieBytes_(wordAt(0)) {}

  std::string operator()(const std::string& text) const {
    // Hugging Face looks up only graphemes shorter than this as a whole.
    constexpr size_t kLongGrapheme = 6;
    std::string mapped;
    for (const std::string_view grapheme : graphemes(text)) {
      checkTextSize(mapped.size());
      if (const auto whole = grapheme.size() < kLongGrapheme ? find(grapheme) : std::nullopt) {
        mapped += *whole;
        continue;
      }
      for (const std::string_view character : characters(grapheme)) mapped += find(character).value_or(character);
    }
    return mapped;
  }

 private:
  const char* bytesAt(size_t offset, size_t count) const {
    if (offset + count > blob_.size()) fail("the tokenizer's character map is damaged");
    return blob_.c_str() + offset;
  }
  uint32_t wordAt(size_t index) const {
    uint32_t word = 0;
    std::memcpy(&word, bytesAt(index * sizeof word, sizeof word), sizeof word);
    return word;
  }

  /// The replacement of the shortest prefix that has one.
  std::optional<std::string_view> find(std::string_view key) const {
    constexpr uint32_t kLeaf = 1U << 31;
    constexpr uint32_t kHasLeaf = 1U << 8;
    constexpr uint32_t kIsFar = 1U << 9;
    const auto children = [](uint32_t unit) { return (unit >> 10) << ((unit & kIsFar) != 0 ? 8 : 0); };
    size_t node = children(wordAt(1));
    for (const char letter : key) {
      const auto byte = static_cast<uint8_t>(letter);
      node ^= byte;
      const uint32_t unit = wordAt(1 + node);
      if (byte == 0 || (unit & (kLeaf | 0xFF)) != byte) break;
      node ^= children(unit);
      if ((unit & kHasLeaf) != 0) return bytesAt(sizeof unit + trieBytes_ + (wordAt(1 + node) & ~kLeaf), 1);
    }
    return std::nullopt;
  }

  std::string blob_;
  size_t trieBytes_;
};

Pattern patternOf(const Settings& settings) {
  return Pattern(settings["Regex"].orElse(settings["String"]).text(), !settings["Regex"]);
}

Normalizer replacing(const Pattern& pattern, const std::string& replacement) {
  return [=](const std::string& text) { return pattern.replace(text, replacement); };
}

Normalizer inTurn(std::vector<Normalizer> steps) {
  return [steps = std::move(steps)](std::string text) {
    for (const Normalizer& step : steps) {
      text = step(text);
      checkTextSize(text.size());
    }
    return text;
  };
}

std::string spaceIdeographs(const std::string& text) {
  static const Pattern ideograph(R"([\x{4E00}-\x{9FFF}\x{3400}-\x{4DBF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF})"
                                 R"(\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}])");
  std::string spaced;
  for (const Stretch& part : ideograph.cut(text)) {
    const std::string piece = text.substr(part.begin, part.end - part.begin);
    spaced += part.isMatch ? ' ' + piece + ' ' : piece;
  }
  return spaced;
}

Normalizer bertNormalizer(const Settings& settings) {
  const bool isLowered = settings["lowercase"].flag(true);
  std::vector<Normalizer> steps;
  if (settings["clean_text"].flag(true)) {
    steps.push_back(replacing(Pattern(R"((?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\x{FFFD}])"), ""));
    steps.push_back(replacing(Pattern(kSpace), " "));
  }
  if (settings["handle_chinese_chars"].flag(true)) steps.emplace_back(spaceIdeographs);
  if (settings["strip_accents"].flag(isLowered)) {
    steps.emplace_back([](const std::string& text) { return normalForm(text, false, false); });
    steps.push_back(replacing(Pattern(R"(\p{Mn})"), ""));
  }
  if (isLowered) steps.emplace_back(lowered);
  return inTurn(std::move(steps));
}

/// What becomes of the matches of a pattern that splits a word.
enum class Delimiter { Removed, Isolated, MergedWithPrevious, MergedWithNext, Contiguous };

Delimiter delimiterOf(const Settings& behavior) {
  const std::vector<std::string> names{"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"};
  const auto found = std::ranges::find(names, behavior.text("Isolated"));
  if (found == names.end()) throw unsupportedStep("splitting behavior", behavior.text());
  return static_cast<Delimiter>(found - names.begin());
}

bool joins(Delimiter delimiter, bool wasMatch, bool isMatch) {
  if (delimiter == Delimiter::MergedWithPrevious) return isMatch && !wasMatch;
  if (delimiter == Delimiter::MergedWithNext) return wasMatch && !isMatch;
  return delimiter == Delimiter::Contiguous && wasMatch == isMatch;
}

PreTokenizer splitting(const Pattern& pattern, Delimiter delimiter, bool isInverted = false) {
  return [=](const Word& word) {
    Words words;
    bool wasMatch = false;
    for (const Stretch& part : pattern.cut(word.text)) {
      const bool isMatch = part.isMatch != isInverted;
      if (isMatch && delimiter == Delimiter::Removed) continue;
      if (words.empty() || !joins(delimiter, wasMatch, isMatch)) words.push_back({"", word.isFirst && part.begin == 0});
      words.back().text.append(word.text, part.begin, part.end - part.begin);
      wasMatch = isMatch;
    }
    std::erase_if(words, [](const Word& each) { return each.text.empty(); });
    return words;
  };
}

PreTokenizer inTurn(std::vector<PreTokenizer> steps) {
  return [steps = std::move(steps)](const Word& whole) {
    Words words{whole};
    for (const PreTokenizer& step : steps) {
      Words finer;
      size_t bytes = 0;
      for (const Word& word : words) {
        for (Word& part : step(word)) {
          bytes += part.text.size();
          finer.push_back(std::move(part));
        }
        checkTextSize(bytes);
      }
      words = std::move(finer);
    }
    return words;
  };
}

PreTokenizer rewriting(const Normalizer& change) {
  return [=](const Word& word) { return Words{{change(word.text), word.isFirst}}; };
}

PreTokenizer byteLevel(const Settings& settings) {
  std::vector<PreTokenizer> steps;
  if (settings["add_prefix_space"].flag(true)) {
    steps.push_back(rewriting([](const std::string& text) { return text.starts_with(' ') ? text : ' ' + text; }));
  }
  if (settings["use_regex"].flag(true)) {
    const Pattern word(R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)");
    steps.push_back(splitting(word, Delimiter::Isolated));
  }
  steps.push_back(rewriting(spellBytes));
  return inTurn(std::move(steps));
}

PreTokenizer metaspace(const Settings& settings) {
  const std::string mark = settings["replacement"].text("▁");
  const std::string scheme = settings["add_prefix_space"].flag(true) ? settings["prepend_scheme"].text("always") : "";
  std::vector<PreTokenizer> steps{rewriting(replacing(Pattern(" "), mark))};
  steps.emplace_back([=](Word word) {
    const bool isMarked = scheme == "always" || (scheme == "first" && word.isFirst);
    if (isMarked && !word.text.starts_with(mark)) word.text.insert(0, mark);
    return Words{std::move(word)};
  });
  if (settings["split"].flag(true)) steps.push_back(splitting(Pattern(mark, true), Delimiter::MergedWithNext));
  return inTurn(std::move(steps));
}

template <class Step>
Step sequence(const Settings& list, Step (*make)(const Settings&)) {
  std::vector<Step> steps;
  std::ranges::transform(list.items(), std::back_inserter(steps), make);
  return inTurn(std::move(steps));
}

}  // namespace

Error unsupportedStep(std::string_view kind, const std::string& type) {
  return error("the {} \"{}\" is not supported", kind, type)
      .withHint("Tokenize the text in Python, and give the ids as `values` or a `file`.");
}

Normalizer characterMap(std::string blob) { return blob.empty() ? makeNormalizer({}) : CharacterMap(std::move(blob)); }

Normalizer makeNormalizer(const Settings& settings) {
  const std::string type = settings["type"].text();
  if (!settings || type == "Sequence") return sequence(settings["normalizers"], makeNormalizer);
  if (type == "BertNormalizer") return bertNormalizer(settings);
  if (type == "Lowercase") return lowered;
  if (type == "ByteLevel") return spellBytes;
  if (type == "StripAccents") return replacing(Pattern(R"(\p{M})"), "");
  if (type == "Replace") return replacing(patternOf(settings["pattern"]), settings["content"].text());
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return [type](const std::string& text) { return normalForm(text, type.back() == 'C', type[2] == 'K'); };
  }
  if (type == "Prepend") {
    return [start = settings["prepend"].text()](const std::string& text) { return text.empty() ? text : start + text; };
  }
  if (type == "Strip") {
    return replacing(Pattern(fmt::format("{}|{}", settings["strip_left"].flag() ? R"(\A\s+)" : "(*FAIL)",
                                         settings["strip_right"].flag() ? R"(\s+\z)" : "(*FAIL)")),
                     "");
  }
  if (type == "Nmt") {
    const Pattern spaces(R"([\t\n\f\r\x{1680}\x{200B}-\x{200F}\x{2028}\x{2029}\x{2581}\x{FEFF}\x{FFFD}])");
    return inTurn({replacing(Pattern(R"([\x01-\x08\x0B\x0E-\x1F\x7F\x8F\x9F])"), ""), replacing(spaces, " ")});
  }
  if (type == "Precompiled") {
    return characterMap(fromBase64(settings["precompiled_charsmap"].text()));
  }
  throw unsupportedStep("normalizer", type);
}

PreTokenizer makePreTokenizer(const Settings& settings) {
  const std::string type = settings["type"].text();
  if (!settings || type == "Sequence") return sequence(settings["pretokenizers"], makePreTokenizer);
  if (type == "ByteLevel") return byteLevel(settings);
  if (type == "Metaspace") return metaspace(settings);
  if (type == "WhitespaceSplit") return splitting(Pattern(kSpace), Delimiter::Removed);
  if (type == "Punctuation") return splitting(Pattern(kPunctuation), delimiterOf(settings["behavior"]));
  if (type == "CharDelimiterSplit") return splitting(Pattern(settings["delimiter"].text(), true), Delimiter::Removed);
  if (type == "BertPreTokenizer") {
    return inTurn(
        {splitting(Pattern(kSpace), Delimiter::Removed), splitting(Pattern(kPunctuation), Delimiter::Isolated)});
  }
  if (type == "Whitespace") {
    const Pattern word(fmt::format("[{0}]+|[^{0}{1}]+", R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})", kSpace));
    return splitting(word, Delimiter::Removed, true);
  }
  if (type == "Digits") {
    return splitting(Pattern(R"(\p{N})"),
                     settings["individual_digits"].flag() ? Delimiter::Isolated : Delimiter::Contiguous);
  }
  if (type == "Split") {
    return splitting(patternOf(settings["pattern"]), delimiterOf(settings["behavior"]), settings["invert"].flag());
  }
  throw unsupportedStep("pre-tokenizer", type);
}

}  // namespace hookscope::text
