#include "core/inputs/text/decoder.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "core/inputs/text/unicode.h"

namespace hookscope::text {
namespace {

constexpr std::string_view kReplacement = "\uFFFD";
constexpr size_t kLongestCharacter = 4;

/// The byte that SentencePiece spells `<0xE4>`.
std::optional<char> spelledByte(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  const char* const end = &token.back();
  if (std::from_chars(&token[3], end, byte, 16).ptr != end) return std::nullopt;
  return static_cast<char>(byte);
}

/// Whether further bytes could make a character of these. Some first bytes allow only low second ones, some only high.
bool beginsCharacter(std::string_view bytes) {
  return std::ranges::any_of(std::string_view("\x80\xBF"), [&](char filler) {
    return characterSize(std::string(bytes) + std::string(kLongestCharacter, filler)) > bytes.size();
  });
}

bool isWordPiece(const Vocabulary& vocabulary) {
  return vocabulary.find("[UNK]") && !vocabulary.find("▁") && !vocabulary.find("</w>");
}

}  // namespace

Decoder::Decoder(std::shared_ptr<const Tokenizer> tokenizer, bool continuesText)
    : tokenizer_(std::move(tokenizer)), isAtStart_(!continuesText) {}

std::string Decoder::bytesOf(int64_t id) const {
  if (!tokenizer_) return fmt::format(" {}", id);
  if (std::string added = tokenizer_->addedVocabulary.tokenOf(id); !added.empty() && !spelledByte(added)) return added;
  const std::string token = tokenizer_->vocabulary.tokenOf(id);
  // A model's table is often padded beyond its vocabulary.
  if (token.empty()) return fmt::format("<{}>", id);
  if (tokenizer_->isByteLevel) return unspellBytes(token);
  if (const std::optional<char> byte = spelledByte(token)) return {*byte};
  if (isWordPiece(tokenizer_->vocabulary)) return token.starts_with("##") ? token.substr(2) : " " + token;
  static const Pattern spaceMarks("▁|</w>$");
  return spaceMarks.replace(token, " ");
}

std::string Decoder::add(int64_t id) {
  waiting_ += bytesOf(id);
  const bool marksWords = !tokenizer_ || !tokenizer_->isByteLevel;
  if (std::exchange(isAtStart_, false) && marksWords && waiting_.starts_with(' ')) waiting_.erase(0, 1);

  std::string text;
  while (!waiting_.empty()) {
    size_t size = characterSize(waiting_);
    if (size > 0) {
      text += waiting_.substr(0, size);
    } else if (beginsCharacter(waiting_)) {
      break;
    } else {
      // As in Python, all the bytes of a broken letter give one mark.
      for (size = 1; beginsCharacter(std::string_view(waiting_).substr(0, size + 1));) ++size;
      text += kReplacement;
    }
    waiting_.erase(0, size);
  }
  return text;
}

std::string Decoder::finish() { return std::string(std::exchange(waiting_, {}).empty() ? "" : kReplacement); }

}  // namespace hookscope::text
