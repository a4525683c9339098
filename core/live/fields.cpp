#include "core/live/fields.h"

#include <algorithm>
#include <cmath>

#include "core/formats/json_text.h"

namespace hookscope::live {
namespace {

constexpr size_t kMostAxes = 64;

bool isCount(const Json& value, int64_t most) {
  return value.is_number_unsigned() && most >= 0 && value.get<uint64_t>() <= static_cast<uint64_t>(most);
}

}  // namespace

Json parseJson(std::string_view text) {
  checkJsonLimits(text);
  Json json = Json::parse(text, nullptr, false);
  if (json.is_discarded()) fail("it is not valid JSON");
  return json;
}

Fields::Fields(const Json& object) : object_(object) {
  if (!object.is_object()) fail("an object is needed, not {}", object.type_name());
}

const Json& Fields::operator[](std::string_view key) const {
  static const Json missing;
  const auto found = object_.find(key);
  return found == object_.end() ? missing : *found;
}

std::string Fields::text(std::string_view key) const {
  const Json& value = operator[](key);
  if (!value.is_string()) fail("\"{}\" must be text", key);
  return value.get<std::string>();
}

std::string Fields::text(std::string_view key, const std::string& fallback) const {
  return has(key) ? text(key) : fallback;
}

bool Fields::flag(std::string_view key, bool fallback) const {
  const Json& value = operator[](key);
  if (value.is_null()) return fallback;
  if (!value.is_boolean()) fail("\"{}\" must be true or false", key);
  return value.get<bool>();
}

int64_t Fields::count(std::string_view key, int64_t most) const {
  const Json& value = operator[](key);
  if (!isCount(value, most)) fail("\"{}\" must be a whole number from 0 to {}", key, most);
  return value.get<int64_t>();
}

int64_t Fields::count(std::string_view key, int64_t most, int64_t fallback) const {
  return has(key) ? count(key, most) : fallback;
}

double Fields::real(std::string_view key, double fallback) const {
  const Json& value = operator[](key);
  if (value.is_null()) return fallback;
  if (value.is_number()) return value.get<double>();
  return std::array<double, 3>{NAN, INFINITY, -INFINITY}[indexAmong(key, {"nan", "inf", "-inf"})];
}

const Json::array_t& Fields::list(std::string_view key) const {
  static const Json::array_t none;
  const Json& value = operator[](key);
  if (value.is_null()) return none;
  if (!value.is_array()) fail("\"{}\" must be a list", key);
  return value.get_ref<const Json::array_t&>();
}

Shape Fields::shape(std::string_view key) const {
  Shape sizes;
  for (const Json& size : list(key)) {
    if (!isCount(size, INT64_MAX) || sizes.size() == kMostAxes)
      fail("\"{}\" must list at most {} sizes", key, kMostAxes);
    sizes.push_back(size.get<int64_t>());
  }
  elementCount(sizes);
  return sizes;
}

size_t Fields::indexAmong(std::string_view key, std::initializer_list<std::string_view> names) const {
  const std::string name = text(key);
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) fail("\"{}\" cannot be \"{:.40}\"", key, name);
  return found - names.begin();
}

SiteId siteIn(const Fields& fields, const SiteTree& sites) {
  return static_cast<SiteId>(fields.count("site", std::ssize(sites) - 1));
}

}  // namespace hookscope::live
