#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "core/live/messages.h"

namespace hookscope::live {

using Json = nlohmann::json;

constexpr int64_t kMostSteps = 2'000'000'000;

/// Fails on text that is no JSON, or is nested deeper than any message.
Json parseJson(std::string_view text);

/// A JSON object from a stranger. Each getter fails, naming the key, unless it finds what it is asked for.
/// Those with a fallback allow the key to be missing or null.
class Fields {
 public:
  explicit Fields(const Json& object);

  bool has(std::string_view key) const { return !operator[](key).is_null(); }
  /// Null if it is missing.
  const Json& operator[](std::string_view key) const;
  std::string text(std::string_view key) const;
  std::string text(std::string_view key, const std::string& fallback) const;
  bool flag(std::string_view key, bool fallback) const;
  /// From 0 to `most`.
  int64_t count(std::string_view key, int64_t most) const;
  int64_t count(std::string_view key, int64_t most, int64_t fallback) const;
  double real(std::string_view key, double fallback) const;
  /// Empty if it is missing.
  const Json::array_t& list(std::string_view key) const;
  Shape shape(std::string_view key) const;

  /// The value of an enum whose names are `names`, in order.
  template <class Enum>
  Enum choice(std::string_view key, std::initializer_list<std::string_view> names, Enum fallback) const {
    return has(key) ? static_cast<Enum>(indexAmong(key, names)) : fallback;
  }
  HookKind hookKind() const { return choice("kind", {"pre", "forward", "gradient", "state_dict"}, HookKind::Forward); }
  CaptureMode captureMode() const { return choice("capture", {"none", "stats", "tensor"}, CaptureMode::Stats); }

 private:
  size_t indexAmong(std::string_view key, std::initializer_list<std::string_view> names) const;

  const Json& object_;
};

/// The messages that carry tensors.
StepReport decodeStep(const Fields& message, const Bytes& payload, int rank, const SiteTree& sites);
PauseReport decodePause(const Fields& message, const Bytes& payload, int rank, const SiteTree& sites);
SiteId siteIn(const Fields& fields, const SiteTree& sites);

}  // namespace hookscope::live
