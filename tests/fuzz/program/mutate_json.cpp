#include <cstdlib>
#include <vector>

#include "tests/fuzz/program/mutate.h"

namespace hookscope::fuzz {
namespace {

/// A value in the text. As a member of its list or object it begins at `member`, which is before its key.
struct Span {
  std::string_view key;  ///< For an item of a list, the list's.
  size_t member = 0;
  size_t begin = 0;
  size_t end = 0;
};

/// Every value, or none if the brackets do not match. Building a tree would take as long as the reader does.
std::vector<Span> valuesIn(std::string_view text) {
  std::vector<Span> values;
  std::vector<Span> open;
  Span next;
  bool hasKey = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == ',' || c == ':' || static_cast<unsigned char>(c) <= ' ') continue;
    if (c == '}' || c == ']') {
      if (open.empty()) return {};
      values.emplace_back(open.back()).end = at + 1;
      open.pop_back();
      continue;
    }
    if (!hasKey) next = {open.empty() ? "" : open.back().key, at};
    hasKey = false;
    next.begin = at;
    if (c == '{' || c == '[') {
      open.push_back(next);
      continue;
    }
    if (open.empty()) return {};
    if (c == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    } else {
      at = text.find_first_of(",]}", at) - 1;
    }
    if (at + 1 >= text.size()) return {};
    next.end = at + 1;
    hasKey = text[next.end] == ':';
    if (hasKey) {
      next.key = text.substr(next.begin, next.end - next.begin);
    } else {
      values.push_back(next);
    }
  }
  return open.empty() ? values : std::vector<Span>();
}

void removeMember(std::string& text, const Span& value) {
  const size_t before = text.find_last_not_of(" \t\r\n", value.member - 1);
  const size_t begin = text[before] == ',' ? before : value.member;
  const size_t end = value.end + (text[before] != ',' && text[value.end] == ',' ? 1 : 0);
  text.erase(begin, end - begin);
}

}  // namespace

bool mutateJson(std::string& text, Random& random) {
  constexpr const char* kOdd[] = {"null", "true", "false", "[]", "{}", "\"\"", "0", "-1", "0.5", "1e300", "-1e300"};
  const std::vector<Span> values = valuesIn(text);
  if (values.size() < 2) return false;
  const Span value = values[random() % (values.size() - 1)];
  if (value.member == 0) return false;
  const auto textOf = [&](const Span& span) { return text.substr(span.begin, span.end - span.begin); };
  const auto replace = [&](const std::string& with) { text.replace(value.begin, value.end - value.begin, with); };
  const bool isNumber = std::isdigit(static_cast<unsigned char>(text[value.end - 1])) != 0;
  const auto choice = random() % 10;
  if (choice == 0) {
    removeMember(text, value);
  } else if (choice == 1) {
    text.insert(value.member, text.substr(value.member, value.end - value.member) + ",");
  } else if (choice == 2) {
    replace(anyOf(kOdd, random));
  } else if (choice == 3) {
    replace(textOf(anyOf(values, random)));
  } else if (isNumber && choice < 9) {
    replace(std::to_string(tellingNumber(std::strtoll(&text[value.begin], nullptr, 10), random)));
  } else {
    std::vector<Span> alike = values;
    std::erase_if(alike, [&](const Span& other) { return other.key != value.key; });
    replace(textOf(anyOf(alike, random)));
  }
  return true;
}

}  // namespace hookscope::fuzz
