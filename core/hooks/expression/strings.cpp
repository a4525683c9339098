#include "core/hooks/expression/strings.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/utf8.h"
#include "core/hooks/expression/values.h"

namespace hookscope::expression {
namespace {

using Call = const CallArguments&;

constexpr size_t kLongestString = 4096;

/// Lines such as `a = a + a` would otherwise fill the memory.
void append(std::string& text, std::string_view more) {
  if (text.size() + more.size() > kLongestString) fail("a string grows to more than {} bytes", kLongestString);
  text += more;
}

const std::string& toText(const Object& value) {
  const std::string* text = stringIn(value);
  if (text == nullptr) fail("a string is needed here, not {}", describe(value));
  return *text;
}

/// As in Python, a tuple asks for any of its strings.
Object hasAffix(Call call, bool atStart) {
  const std::string& text = toText(call[0]);
  const auto matches = [&](const Object& affix) {
    return atStart ? text.starts_with(toText(affix)) : text.ends_with(toText(affix));
  };
  return Object::literal(call[1].kind == TreeKind::List ? std::ranges::any_of(call[1].items, matches)
                                                        : matches(call[1]));
}

Object withoutAffix(Call call, bool atStart) {
  const std::string& text = toText(call[0]);
  const size_t size = toText(call[1]).size();
  if (!truthOf(hasAffix(call, atStart))) return call[0];
  return Object::literal(text.substr(atStart ? size : 0, text.size() - size));
}

Object replace(Call call) {
  std::string_view rest = toText(call[0]);
  const std::string& old = toText(call[1]);
  const std::string& replacement = toText(call[2]);
  if (old.empty()) fail("replace needs some text to look for");
  std::string result;
  for (int64_t left = call[3].isNone() ? -1 : toInteger(call[3], "count"); left != 0; left -= left > 0 ? 1 : 0) {
    const size_t found = rest.find(old);
    if (found == std::string_view::npos) break;
    append(result, rest.substr(0, found));
    append(result, replacement);
    rest.remove_prefix(found + old.size());
  }
  append(result, rest);
  return Object::literal(result);
}

}  // namespace

std::vector<std::string> charactersOf(const std::string& text) {
  std::vector<std::string> characters;
  for (const char byte : text) {
    if (characters.empty() || !continuesCharacter(byte)) characters.emplace_back();
    characters.back() += byte;
  }
  return characters;
}

Object concatenated(const std::string& a, const std::string& b) {
  std::string result = a;
  append(result, b);
  return Object::literal(result);
}

std::vector<Function> stringMethods() {
  return {
      {"startswith", {"text", "prefix"}, 2, [](Call call) { return hasAffix(call, true); }},
      {"endswith", {"text", "suffix"}, 2, [](Call call) { return hasAffix(call, false); }},
      {"removeprefix", {"text", "prefix"}, 2, [](Call call) { return withoutAffix(call, true); }},
      {"removesuffix", {"text", "suffix"}, 2, [](Call call) { return withoutAffix(call, false); }},
      {"replace", {"text", "old", "new", "count"}, 3, replace},
  };
}

}  // namespace hookscope::expression
