#include "core/inputs/text/unicode.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/base/error.h"
#include "core/base/utf8.h"

namespace hookscope::text {
namespace {

const uint8_t* bytesOf(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

const std::array<char32_t, 256>& byteSpellings() {
  static const std::array<char32_t, 256> table = [] {
    std::array<char32_t, 256> spellings{};
    char32_t spare = spellings.size();
    for (char32_t byte = 0; byte < spellings.size(); ++byte) {
      const bool isPrintable = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
      spellings[byte] = isPrintable ? byte : spare++;
    }
    return spellings;
  }();
  return table;
}

std::string patternProblem(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

}  // namespace

void checkTextSize(size_t bytes) {
  constexpr size_t kMostBytes = size_t{4} << 20;
  if (bytes > kMostBytes) fail("the text is longer than {} MiB, or the tokenizer makes it so", kMostBytes >> 20);
}

size_t characterSize(std::string_view text) {
  int32_t point = 0;
  return std::max<utf8proc_ssize_t>(0, utf8proc_iterate(bytesOf(text), std::ssize(text), &point));
}

std::vector<std::string_view> characters(std::string_view text) {
  std::vector<std::string_view> all;
  while (!text.empty()) {
    const size_t size = characterSize(text);
    if (size == 0) fail("the text is not valid UTF-8");
    all.push_back(text.substr(0, size));
    text.remove_prefix(size);
  }
  return all;
}

std::u32string codePoints(std::string_view text) {
  std::u32string points;
  for (const std::string_view character : characters(text)) {
    int32_t point = 0;
    utf8proc_iterate(bytesOf(character), std::ssize(character), &point);
    points += static_cast<char32_t>(point);
  }
  return points;
}

std::vector<std::string_view> graphemes(std::string_view text) {
  const std::u32string points = codePoints(text);
  std::vector<std::string_view> all;
  int32_t state = 0;
  size_t size = 0;
  for (size_t index = 0; index < points.size(); ++index) {
    size += characterSize(text.substr(size));
    if (index + 1 < points.size() && !utf8proc_grapheme_break_stateful(points[index], points[index + 1], &state)) {
      continue;
    }
    all.push_back(text.substr(0, size));
    text.remove_prefix(size);
    size = 0;
  }
  return all;
}

std::string lowered(std::string_view text) {
  std::string lower;
  for (const char32_t point : codePoints(text)) {
    // The dotted capital I is the one letter whose lower case is two characters.
    lower += point == U'\u0130' ? "i\u0307" : utf8(utf8proc_tolower(static_cast<int32_t>(point)));
  }
  return lower;
}

std::string normalForm(std::string_view text, bool isComposed, bool isCompatible) {
  const int options =
      UTF8PROC_STABLE | (isComposed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) | (isCompatible ? UTF8PROC_COMPAT : 0);
  uint8_t* mapped = nullptr;
  const auto size = utf8proc_map(bytesOf(text), std::ssize(text), &mapped, static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<uint8_t, decltype(&std::free)> owner(mapped, &std::free);
  if (size < 0) fail("the text cannot be normalised: {}", utf8proc_errmsg(size));
  return {mapped, mapped + size};
}

std::string spellBytes(std::string_view bytes) {
  std::string spelled;
  for (const char byte : bytes) spelled += utf8(byteSpellings()[static_cast<uint8_t>(byte)]);
  return spelled;
}

std::string unspellBytes(std::string_view spelled) {
  std::string bytes;
  for (const char32_t point : codePoints(spelled)) {
    const auto* const found = std::ranges::find(byteSpellings(), point);
    if (found == byteSpellings().end()) return std::string(spelled);
    bytes += static_cast<char>(found - byteSpellings().begin());
  }
  return bytes;
}

Pattern::Pattern(const std::string& expression, bool isLiteral) {
  int problem = 0;
  size_t offset = 0;
  const uint32_t options = isLiteral ? PCRE2_LITERAL : PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  pcre2_code* const code =
      pcre2_compile(bytesOf(expression), expression.size(), PCRE2_UTF | options, &problem, &offset, nullptr);
  if (code == nullptr) fail("the pattern \"{}\" cannot be read: {}", expression, patternProblem(problem));
  code_ = std::shared_ptr<pcre2_code>(code, &pcre2_code_free);
}

std::vector<Stretch> Pattern::cut(std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  &pcre2_match_data_free);
  std::vector<Stretch> stretches;
  size_t done = 0;
  while (done < text.size()) {
    const uint32_t options = stretches.empty() ? 0 : PCRE2_NOTEMPTY_ATSTART | PCRE2_NO_UTF_CHECK;
    const int result = pcre2_match(static_cast<const pcre2_code*>(code_.get()), bytesOf(text), text.size(), done,
                                   options, match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) break;
    if (result < 0) fail("the tokenizer's pattern failed on this text: {}", patternProblem(result));
    const size_t* const found = pcre2_get_ovector_pointer(match.get());
    if (found[0] > done) stretches.push_back({done, found[0], false});
    stretches.push_back({found[0], found[1], true});
    done = found[1];
  }
  if (done < text.size()) stretches.push_back({done, text.size(), false});
  return stretches;
}

std::string Pattern::replace(std::string_view text, std::string_view replacement) const {
  std::string replaced;
  for (const Stretch& part : cut(text)) {
    replaced += part.isMatch ? replacement : text.substr(part.begin, part.end - part.begin);
    checkTextSize(replaced.size());
  }
  return replaced;
}

}  // namespace hookscope::text
