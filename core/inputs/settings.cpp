#include "core/inputs/settings.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/formats/json_text.h"

namespace hookscope {
namespace {

using Json = nlohmann::json;

const Json& jsonOf(const std::shared_ptr<const void>& node) {
  static const Json null;
  return node ? *static_cast<const Json*>(node.get()) : null;
}

/// Python writes NaN and Infinity, which are not JSON. As null, they would pass for a setting that was left out.
std::string withoutNonFinite(std::string_view json) {
  std::string clean;
  clean.reserve(json.size());
  bool isQuoted = false;
  for (size_t at = 0; at < json.size(); ++at) {
    for (const std::string_view word : {"NaN", "Infinity"}) {
      if (isQuoted || !json.substr(at).starts_with(word)) continue;
      clean += word == "NaN" ? "\"NaN\"" : "1e308";
      at += word.size();
    }
    if (at == json.size()) break;
    clean += json[at];
    if (json[at] == '"') isQuoted = !isQuoted;
    if (json[at] == '\\' && at + 1 < json.size()) clean += json[++at];
  }
  return clean;
}

}  // namespace

Settings Settings::parse(std::string_view json) {
  checkJsonLimits(json);  // Before it is copied.
  return {std::make_shared<const Json>(parseJsonText(withoutNonFinite(json))), ""};
}

Settings Settings::read(const Path& file) {
  std::error_code ignored;
  if (!std::filesystem::exists(file, ignored)) return {};
  const auto mapped = MappedFile::open(file);
  try {
    return parse(mapped->bytes().view());
  } catch (Error& problem) {
    throw problem.within(file.string());
  }
}

Settings::operator bool() const { return !jsonOf(node_).is_null(); }
bool Settings::isText() const { return jsonOf(node_).is_string(); }
bool Settings::isNumber() const { return jsonOf(node_).is_number(); }
bool Settings::isList() const { return jsonOf(node_).is_array(); }
bool Settings::isTrue() const { return jsonOf(node_).is_boolean() && flag(); }

void Settings::require(bool isRight, std::string_view kind) const {
  if (*this && !isRight) fail("{} must be {}", key_.empty() ? "the whole file" : '"' + key_ + '"', kind);
}

Settings Settings::operator[](const std::string& key) const {
  const Json& json = jsonOf(node_);
  require(json.is_object(), "an object");
  const auto found = json.find(key);
  return {{node_, found == json.end() ? nullptr : &*found}, key};
}

Settings Settings::item(size_t index) const {
  require(isList(), "a list");
  const Json& json = jsonOf(node_);
  return {{node_, index < json.size() ? &json[index] : nullptr}, key_};
}

std::vector<Settings> Settings::items() const {
  require(isList(), "a list");
  std::vector<Settings> all;
  for (const Json& child : jsonOf(node_)) all.push_back({{node_, &child}, key_});
  return all;
}

std::vector<Settings> Settings::members() const {
  const Json& json = jsonOf(node_);
  require(json.is_object(), "an object");
  std::vector<Settings> all;
  for (auto child = json.begin(); child != json.end(); ++child) all.push_back({{node_, &*child}, child.key()});
  return all;
}

std::string Settings::text(std::string_view fallback) const {
  require(isText(), "text");
  return *this ? jsonOf(node_).get<std::string>() : std::string(fallback);
}

double Settings::number(double fallback) const {
  require(isNumber(), "a number");
  return *this ? jsonOf(node_).get<double>() : fallback;
}

int64_t Settings::integer(int64_t fallback) const {
  constexpr double kLargest = 1e18;  // "No limit" is written as 1e30.
  return *this ? std::llround(std::clamp(number(), -kLargest, kLargest)) : fallback;
}

bool Settings::flag(bool fallback) const {
  require(jsonOf(node_).is_boolean(), "true or false");
  return *this ? jsonOf(node_).get<bool>() : fallback;
}

}  // namespace hookscope
