#include "core/hooks/expression/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/base/utf8.h"

namespace hookscope::expression {
namespace {

constexpr size_t kLongestText = 65536;
constexpr std::string_view kOpening = "([{";
constexpr std::string_view kClosing = ")]}";
// Longest first.
constexpr std::array<std::string_view, 18> kLongSymbols{
    "...", "**=", "//=", "**", "//", "==", "!=", "<=", ">=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "@="};
constexpr std::string_view kShortSymbols = "+-*/%@&|^~<>=()[]{},:.";

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isWordPart(char c) { return isDigit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  std::vector<Token> run() {
    while (at_ < text_.size()) {
      start_ = at_;
      readToken();
    }
    if (!open_.empty()) throw error("this \"{}\" is never closed", open_.back().text).over(open_.back().span);
    const int end = tokens_.empty() ? 0 : tokens_.back().span.offset + tokens_.back().span.length;
    tokens_.push_back({.span = {end, 0}});
    return std::move(tokens_);
  }

 private:
  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  std::string_view taken() const { return text_.substr(start_, at_ - start_); }
  TextSpan span() const { return {static_cast<int>(start_), static_cast<int>(at_ - start_)}; }
  void add(Token::Kind kind, Constant value = {}) {
    tokens_.push_back({kind, std::string(taken()), std::move(value), span()});
  }
  bool take(std::string_view expected) {
    if (!text_.substr(at_).starts_with(expected)) return false;
    at_ += expected.size();
    return true;
  }

  void readToken() {
    // The no-break space comes with text pasted from a web page.
    if (take(" ") || take("\t") || take("\u00A0") || take("\\\n") || take("\\\r\n")) return;
    if (peek() == '#') {
      at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
    } else if (take("\n") || take("\r")) {
      if (open_.empty()) add(Token::Kind::Break);
    } else if (take(";")) {
      add(Token::Kind::Break);
    } else if (isDigit(peek()) || (peek() == '.' && isDigit(peek(1)))) {
      readNumber();
    } else if (isWordPart(peek())) {
      while (isWordPart(peek())) ++at_;
      add(Token::Kind::Word);
    } else if (peek() == '\'' || peek() == '"') {
      readString();
    } else {
      readSymbol();
    }
  }

  void readNumber() {
    const auto isExponentSign = [&] { return (peek() == '-' || peek() == '+') && (text_[at_ - 1] | 0x20) == 'e'; };
    while (isWordPart(peek()) || peek() == '.' || isExponentSign()) ++at_;
    std::string digits(taken());
    std::erase(digits, '_');
    const char* end = digits.data() + digits.size();
    int64_t integer = 0;
    if (const auto read = std::from_chars(digits.data(), end, integer); read.ptr == end && read.ec == std::errc()) {
      return add(Token::Kind::Literal, integer);
    }
    double number = 0;
    const auto read = std::from_chars(digits.data(), end, number);
    if (read.ptr != end) throw error("\"{}\" is not a number", taken()).over(span());
    if (read.ec != std::errc()) number = digits.find('-') == std::string::npos ? HUGE_VAL : 0.0;
    add(Token::Kind::Literal, number);
  }

  void readString() {
    const char quote = text_[at_++];
    std::string value;
    while (peek() != quote) {
      if (at_ >= text_.size() || peek() == '\n') throw error("this string is never closed").over(span());
      if (take("\\n")) {
        value += '\n';
      } else if (take("\\t")) {
        value += '\t';
      } else {
        if (peek() == '\\' && (peek(1) == '\\' || peek(1) == '\'' || peek(1) == '"')) ++at_;
        value += text_[at_++];
      }
    }
    ++at_;
    add(Token::Kind::Literal, std::move(value));
  }

  void readSymbol() {
    if (take("&&") || take("||")) throw stray(R"(Write "and" and "or", or "&" and "|" between tensors.)");
    if (std::ranges::any_of(kLongSymbols, [&](std::string_view symbol) { return take(symbol); })) {
      return add(Token::Kind::Symbol);
    }
    if (take("!")) throw stray(R"(Write "not", or "~" before a tensor.)");
    if (take("‘") || take("’") || take("“") || take("”")) throw stray("Use straight quotes.");
    if (take("…")) throw stray("Type three dots.");
    if (take("−") || take("–")) throw stray("Type a plain hyphen for minus.");
    const char symbol = text_[at_++];
    if (kShortSymbols.find(symbol) == std::string_view::npos) {
      while (continuesCharacter(peek())) ++at_;
      throw stray("");
    }
    add(Token::Kind::Symbol);
    pairBracket(symbol);
  }

  void pairBracket(char symbol) {
    if (kOpening.find(symbol) != std::string_view::npos) open_.push_back(tokens_.back());
    const size_t kind = kClosing.find(symbol);
    if (kind == std::string_view::npos) return;
    if (open_.empty()) throw error("this \"{}\" closes nothing", symbol).over(span());
    if (open_.back().text[0] != kOpening[kind]) {
      throw error(R"(this "{}" does not close the "{}" before it)", symbol, open_.back().text).over(span());
    }
    open_.pop_back();
  }

  Error stray(const std::string& hint) const {
    return error("\"{}\" has no meaning in an expression", taken()).over(span()).withHint(hint);
  }

  std::string_view text_;
  size_t start_ = 0;
  size_t at_ = 0;
  std::vector<Token> tokens_;
  std::vector<Token> open_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view text) {
  if (text.size() > kLongestText) fail("the text is too long: {} bytes, and the most is {}", text.size(), kLongestText);
  return Lexer(text).run();
}

}  // namespace hookscope::expression
