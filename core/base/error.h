#pragma once

#include <fmt/format.h>

#include <exception>
#include <optional>
#include <string>
#include <utility>

namespace hookscope {

/// Bytes within one piece of text, such as an expression.
struct TextSpan {
  int offset = 0;
  int length = 0;
  bool operator==(const TextSpan&) const = default;
};

/// A place in a file. Lines and columns count from 1, and 0 means unknown.
struct FilePlace {
  std::string file;
  int line = 0;
  int column = 0;
  int length = 0;
  std::string lineText;
};

/// Bad or unsupported input. It gains context on the way up, and is printed or shown once.
class Error : public std::exception {
 public:
  explicit Error(std::string cause);

  /// Puts `context: ` before the message.
  Error& within(const std::string& context);
  /// Sets the place, unless a deeper caller already did.
  Error& at(FilePlace place);
  Error& inFile(const std::string& file) { return at({.file = file}); }
  /// The way out, as a sentence.
  Error& withHint(std::string hint);
  /// The session key at fault (`edit`, `at`, `loss`), so that the window can mark its field.
  Error& inField(std::string field);
  /// The text at fault within that field's value.
  Error& over(TextSpan span);

  /// Context and cause, without place or hint.
  const std::string& message() const { return message_; }
  const std::string& hint() const { return hint_; }
  const std::string& field() const { return field_; }
  const std::optional<FilePlace>& place() const { return place_; }
  const std::optional<TextSpan>& span() const { return span_; }

  /// Place, message, the marked line and the hint, as the terminal prints them.
  const char* what() const noexcept override { return whole_.c_str(); }

 private:
  Error& render();

  std::string message_;
  std::string hint_;
  std::string field_;
  std::optional<FilePlace> place_;
  std::optional<TextSpan> span_;
  std::string whole_;
};

template <class... Args>
Error error(fmt::format_string<Args...> format, Args&&... args) {
  return Error(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw error(format, std::forward<Args>(args)...);
}

}  // namespace hookscope
