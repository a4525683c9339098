#include "core/session/table_reader.h"

#include <algorithm>
#include <charconv>

#include "core/base/text.h"

namespace hookscope {
namespace {

std::string kindOf(const toml::node& node) {
  if (node.is_string()) return "text";
  if (node.is_number()) return node.is_integer() ? "a whole number" : "a decimal number";
  if (node.is_boolean()) return "true or false";
  if (node.is_array()) return "a list";
  return node.is_table() ? "a table" : "a date or time";
}

std::string folded(std::string_view name) {
  std::string result = lowerCase(trimmed(name));
  std::ranges::replace_if(result, [](char c) { return c == '_' || c == ' '; }, '-');
  return result;
}

/// A number, even one in quotes.
template <class Number>
std::optional<Number> numberIn(const toml::node& node) {
  if (!node.is_string()) return node.is_number() ? node.value<Number>() : std::nullopt;
  const std::string_view text = trimmed(node.as_string()->get());
  Number number = 0;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), number);
  return read.ec == std::errc() && read.ptr == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

void TableReader::allowOnly(const std::vector<std::string>& keys) const {
  for (const std::string& key : this->keys()) {
    if (std::ranges::count(keys, key) > 0) continue;
    const bool isMisplaced = !context_.empty() && (key == "model" || key == "format");
    throw problem(placeOfKey(key), fmt::format("unknown key \"{}\"", key))
        .withHint(isMisplaced ? "Move it to the top of the file, above the first table." : suggestion(key, keys));
  }
}

void TableReader::require(const std::string& key, const std::string& hint) const {
  if (!has(key)) throw problem(placeOf(*table_), fmt::format("\"{}\" is missing", key)).inField(key).withHint(hint);
}

std::vector<std::string> TableReader::keys() const {
  std::vector<std::pair<toml::source_position, std::string>> placed;
  for (const auto& [key, value] : *table_) placed.emplace_back(key.source().begin, key.str());
  std::sort(placed.begin(), placed.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<std::string> result;
  result.reserve(placed.size());
  for (auto& entry : placed) result.push_back(std::move(entry.second));
  return result;
}

std::string TableReader::text(const std::string& key) const {
  if (!has(key)) return {};
  if (!node(key).is_string()) throw wrongType(key, node(key), "text in quotes");
  return node(key).as_string()->get();
}

bool TableReader::flag(const std::string& key, bool fallback) const {
  if (!has(key)) return fallback;
  if (!node(key).is_boolean()) throw wrongType(key, node(key), "true or false, without quotes");
  return node(key).as_boolean()->get();
}

int64_t TableReader::integer(const std::string& key, int64_t fallback) const {
  if (!has(key)) return fallback;
  if (const auto whole = numberIn<int64_t>(node(key))) return *whole;
  throw wrongType(key, node(key), "a whole number");
}

double TableReader::number(const std::string& key, double fallback) const {
  if (!has(key)) return fallback;
  if (const auto real = numberIn<double>(node(key))) return *real;
  throw wrongType(key, node(key), "a number");
}

Path TableReader::path(const std::string& key) const {
  if (!has(key)) return {};
  const std::string written = text(key);
  if (trimmed(written).empty()) throw problem(key, fmt::format("\"{}\" names no file", key));
  // The system would read the name only up to there, and so open another file than the one that was checked.
  if (written.find('\0') != std::string::npos) throw problem(key, "a path cannot hold a zero byte");
  std::error_code ignored;
  if (exists(folder_ / written, ignored)) return (folder_ / written).lexically_normal();
  // "data\new.npy" is valid TOML, with a line break in it.
  if (written.find_first_of("\b\t\n\f\r") != std::string::npos) {
    throw problem(key, "this path holds an escape such as \\n or \\t").withHint(kBackslashHint);
  }
  std::string plain(trimmed(written));
  std::ranges::replace(plain, '\\', '/');
  return (folder_ / plain).lexically_normal();
}

std::optional<DType> TableReader::dtype(const std::string& key, const std::vector<DType>& allowed) const {
  if (!has(key)) return std::nullopt;
  const std::string written = text(key);
  const auto parsed = parseDType(trimmed(std::string_view(written).substr(written.rfind('.') + 1)));
  if (parsed && std::ranges::count(allowed, *parsed) > 0) return parsed;
  std::vector<std::string> names;
  names.reserve(allowed.size());
  for (const DType dtype : allowed) names.emplace_back(nameOf(dtype));
  throw problem(key, fmt::format(R"("{}" cannot be "{}")", key, written))
      .withHint("Choose from: " + join(names, ", ") + ".");
}

std::vector<std::string> TableReader::texts(const std::string& key) const {
  if (!has(key)) return {};
  if (node(key).is_string()) return {text(key)};
  if (!node(key).is_array()) throw wrongType(key, node(key), "a list of names in quotes");
  std::vector<std::string> result;
  for (const toml::node& item : *node(key).as_array()) {
    if (!item.is_string()) throw wrongType(key, item, "a list of names in quotes");
    result.push_back(item.as_string()->get());
  }
  return result;
}

size_t TableReader::choice(const std::string& key, const std::vector<std::string>& names, size_t fallback) const {
  if (!has(key)) return fallback;
  const std::string choices = "Choose from: " + join(names, ", ") + ".";
  if (!node(key).is_string()) throw wrongType(key, node(key), "text in quotes").withHint(choices);
  const std::string written = text(key);
  const auto found = std::ranges::find(names, folded(written), folded);
  if (found != names.end()) return found - names.begin();
  throw problem(key, fmt::format(R"("{}" cannot be "{}")", key, written))
      .withHint(nearestNames(written, names).empty() ? choices : suggestion(written, names) + " " + choices);
}

std::optional<TableReader> TableReader::table(const std::string& key, const std::string& context) const {
  if (!has(key)) return std::nullopt;
  if (!node(key).is_table()) {
    throw wrongType(key, node(key), "a table").withHint(fmt::format("Start it with [{}], in single brackets.", key));
  }
  return TableReader(*node(key).as_table(), *source_, folder_, context);
}

std::vector<TableReader> TableReader::tables(const std::string& key, const std::string& context) const {
  if (!has(key)) return {};
  if (node(key).is_table()) return {*table(key, context)};
  const std::string wanted = fmt::format("a list of tables, each under {}", context);
  if (!node(key).is_array()) throw wrongType(key, node(key), wanted);
  std::vector<TableReader> result;
  for (const toml::node& item : *node(key).as_array()) {
    if (!item.is_table()) throw wrongType(key, item, wanted);
    result.emplace_back(*item.as_table(), *source_, folder_, context);
  }
  return result;
}

KeyPlaces TableReader::places() const {
  KeyPlaces result;
  const auto add = [&](const std::string& key, const toml::node& value) {
    result.byKey[key] = placeOf(value);
    if (!value.is_string()) return;
    const toml::source_position begin = value.source().begin;
    result.runsByKey[key] = source_->runsOfString(static_cast<int>(begin.line), static_cast<int>(begin.column));
  };
  add("", *table_);
  for (const auto& [key, value] : *table_) {
    add(std::string(key.str()), value);
    const toml::array* items = value.as_array();
    for (size_t i = 0; items != nullptr && i < items->size(); ++i) add(fmt::format("{}.{}", key.str(), i), (*items)[i]);
  }
  return result;
}

FilePlace TableReader::placeOf(const toml::source_region& region) const {
  const auto line = static_cast<int>(region.begin.line);
  const auto column = static_cast<int>(region.begin.column);
  return source_->place(line, column, region.end.line == line ? static_cast<int>(region.end.column) - column : 1);
}

FilePlace TableReader::placeOf(const toml::node& node) const {
  if (!node.is_string()) return placeOf(node.source());
  const toml::source_position begin = node.source().begin;
  const auto runs = source_->runsOfString(static_cast<int>(begin.line), static_cast<int>(begin.column));
  if (runs.empty()) return placeOf(node.source());
  FilePlace place = runs.front().place;
  for (const KeyPlaces::Run& run : runs) {
    if (run.place.line == place.line) place.length = run.place.column + run.place.length - place.column;
  }
  return place;
}

FilePlace TableReader::placeOfKey(const std::string& key) const { return placeOf(table_->find(key)->first.source()); }

Error TableReader::problem(const FilePlace& place, const std::string& cause) const {
  return Error(context_.empty() ? cause : context_ + ": " + cause).at(place);
}

Error TableReader::problem(const std::string& key, const std::string& cause) const {
  return problem(placeOf(node(key)), cause).inField(key);
}

Error TableReader::wrongType(const std::string& key, const toml::node& value, const std::string& wanted) const {
  Error result = problem(placeOf(value), fmt::format("\"{}\" must be {}, not {}", key, wanted, kindOf(value)));
  return result.inField(key);
}

}  // namespace hookscope
