#include "core/handover/script/python_text.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/hooks/expression/strings.h"
#include "script_python.h"

namespace hookscope::script {
namespace {

constexpr size_t kLineWidth = 100;

constexpr std::string_view kModules =
    "contextlib copy dataclasses functools inspect itertools math numpy operator re types warnings";
/// Keywords, the builtins that scripts call, and their own fixed names.
constexpr std::string_view kFixedNames =
    "False None True and as assert async await break class continue def del elif else except finally for from global "
    "if import in is lambda nonlocal not or pass raise return try while with yield all any bool dict enumerate float "
    "getattr id int isinstance len list map max min next print range reversed slice str sum super tuple type vars zip "
    "Any BaseException Callable Ellipsis Iterator KeyError LookupError annotations torch paddle apply applied backward "
    "model policy save_dtype here args kwargs output grad key value REGIONS LOSS_SCALE";

bool isWordPart(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// U+FFFD for bytes that are no UTF-8.
char32_t codePointOf(const std::string& character) {
  const auto lead = static_cast<uint8_t>(character[0]);
  const size_t size = lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (character.size() != size) return 0xFFFD;
  char32_t point = size == 1 ? lead : lead & (0x7F >> size);
  for (size_t i = 1; i < size; ++i) point = point << 6 | (character[i] & 0x3F);
  constexpr char32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool isValid = (size == 1 || (lead >= 0xC2 && lead <= 0xF4)) && point >= kLeast[size] && point <= 0x10FFFF &&
                       (point < 0xD800 || point > 0xDFFF);
  return isValid ? point : 0xFFFD;
}

/// Not those that end a line, or that change the order in which an editor shows one.
bool isShown(char32_t point) {
  const auto isIn = [&](char32_t first, char32_t last) { return point >= first && point <= last; };
  return point >= ' ' && !isIn(0x7F, 0xA0) && !isIn(0x200B, 0x200F) && !isIn(0x2028, 0x202E) && !isIn(0x2066, 0x2069) &&
         point != 0xFFFD;
}

/// The names that code mentions outside its strings and comments, attributes aside.
std::set<std::string> namesIn(std::string_view code) {
  std::set<std::string> names;
  for (size_t at = 0; at < code.size();) {
    const size_t start = at++;
    if (code[start] == '#') {
      at = code.find('\n', start);
    } else if (code[start] == '"') {
      while (at < code.size() && code[at] != '"') at += code[at] == '\\' ? 2 : 1;
      ++at;
    } else if (isWordPart(code[start])) {
      while (at < code.size() && isWordPart(code[at])) ++at;
      if (start == 0 || code[start - 1] != '.') names.emplace(code.substr(start, at - start));
    }
  }
  return names;
}

struct Definition {
  std::string name;
  std::string text;
};

/// A source's top-level definitions, each with the comments and decorators above it.
std::vector<Definition> definitionsIn(std::string_view source) {
  std::vector<Definition> definitions{{}};
  std::string above;
  for (std::string_view line : split(source, '\n')) {
    line = line.substr(0, line.find("  # type:"));
    const std::vector<std::string_view> words = split(line, ' ');
    const bool isBlock = line.starts_with("def ") || line.starts_with("class ");
    if (line.starts_with('#') || line.starts_with('@')) {
      above += fmt::format("{}\n", line);
    } else if (isBlock || (words.size() > 2 && !words[0].empty() && words[1] == "=")) {
      const std::string_view head = words[isBlock ? 1 : 0];
      definitions.push_back({{head.begin(), std::ranges::find_if_not(head, isWordPart)},
                             fmt::format("{}{}\n", std::exchange(above, ""), line)});
    } else {
      definitions.back().text += fmt::format("{}\n", line);
    }
  }
  definitions.erase(definitions.begin());
  return definitions;
}

std::vector<Definition> helpersFor(Framework framework) {
  std::vector<Definition> helpers;
  for (const char* source : {kScriptBase, kScriptPrecision, kScriptHooks, kScriptExpressions})
    std::ranges::move(definitionsIn(source), std::back_inserter(helpers));
  if (framework == Framework::Torch) return helpers;
  for (const Definition& own : definitionsIn(kScriptPaddle)) {
    const auto found = std::ranges::find(helpers, own.name, &Definition::name);
    (found != helpers.end() ? *found : helpers.emplace_back()) = own;
  }
  for (Definition& helper : helpers) {
    for (size_t at = 0; (at = helper.text.find("torch.", at)) != std::string::npos;)
      helper.text.replace(at, 5, "paddle");
  }
  return helpers;
}

const std::set<std::string>& reservedNames() {
  static const std::set<std::string> names = [] {
    std::set<std::string> all = namesIn(fmt::format("{} {}", kModules, kFixedNames));
    for (const Definition& helper : helpersFor(Framework::Paddle)) all.insert(helper.name);
    return all;
  }();
  return names;
}

std::string importsFor(const std::set<std::string>& names, Framework framework) {
  std::string imports;
  for (const std::string_view module : split(kModules, ' ')) {
    if (names.contains(std::string(module))) imports += fmt::format("import {}\n", module);
  }
  return fmt::format("{}from collections.abc import Callable, Iterator\nfrom typing import Any\n\nimport {}\n", imports,
                     nameOf(framework));
}

}  // namespace

std::string_view nameOf(Framework framework) { return framework == Framework::Torch ? "torch" : "paddle"; }

std::string pythonString(std::string_view text) {
  std::string result = "\"";
  for (const std::string& character : expression::charactersOf(std::string(text))) {
    const char32_t point = codePointOf(character);
    if (point == '"' || point == '\\') result += '\\';
    result += isShown(point) ? character : point == '\n' ? "\\n" : fmt::format("\\u{:04x}", uint32_t{point});
  }
  return result + '"';
}

std::string pythonLiteral(const Constant& value, Framework framework) {
  if (const auto* text = std::get_if<std::string>(&value)) return pythonString(*text);
  if (const auto* dtype = std::get_if<DType>(&value)) return fmt::format("{}.{}", nameOf(framework), nameOf(*dtype));
  const auto* number = std::get_if<double>(&value);
  if (number == nullptr) return toString(value);
  if (!std::isfinite(*number)) return std::isnan(*number) ? "math.nan" : *number > 0 ? "math.inf" : "-math.inf";
  const std::string digits = fmt::format("{}", *number);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

std::string pythonComment(std::string_view text, std::string_view prefix) {
  std::string result;
  for (const std::string_view paragraph : split(text, '\n')) {
    std::string shown;
    for (const std::string& character : expression::charactersOf(std::string(paragraph)))
      shown += isShown(codePointOf(character)) ? character : " ";
    std::string line;
    const auto flush = [&] {
      result += fmt::format("{}{}\n", line.empty() ? prefix.substr(0, prefix.size() - 1) : prefix, trimmed(line));
      line.clear();
    };
    for (const std::string_view word : split(trimmed(shown), ' ')) {
      if (!line.empty() && prefix.size() + line.size() + word.size() > kLineWidth) flush();
      if (!word.empty()) line += fmt::format("{} ", word);
    }
    flush();
  }
  return result;
}

std::string pythonName(std::string_view wanted, const std::set<std::string>& taken) {
  std::string name(wanted);
  std::ranges::replace_if(name, std::not_fn(isWordPart), '_');
  if (name.empty() || std::isalpha(static_cast<unsigned char>(name[0])) == 0) name = "x_" + name;
  while (reservedNames().contains(name) || taken.contains(name)) name += '_';
  return name;
}

Prelude preludeFor(std::string_view code, Framework framework) {
  const std::vector<Definition> helpers = helpersFor(framework);
  std::set<std::string> names = namesIn(code);
  for (size_t known = 0; known != names.size();) {
    known = names.size();
    for (const Definition& helper : helpers) {
      if (names.contains(helper.name)) names.merge(namesIn(helper.text));
    }
  }
  Prelude prelude{.imports = importsFor(names, framework)};
  bool followsLine = false;
  for (const Definition& helper : helpers) {
    if (!names.contains(helper.name)) continue;
    const std::string_view text = trimmed(helper.text);
    const bool isLine = text.find('\n') == std::string_view::npos;
    prelude.helpers += fmt::format("{}{}\n", isLine && followsLine ? "" : "\n\n", text);
    followsLine = isLine;
  }
  return prelude;
}

}  // namespace hookscope::script
