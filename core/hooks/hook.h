#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"

namespace hookscope {

enum class HookKind : uint8_t { Pre, Forward, Gradient, StateDict };
enum class CaptureMode : uint8_t { None, Stats, Tensor };

/// As a session file spells them.
std::string_view nameOf(HookKind kind);
std::string_view nameOf(CaptureMode mode);

using HookId = uint64_t;
/// Ids are never reused within a process, and are not saved.
HookId newHookId();

/// Where the values of a table's keys stand in the session file. It never counts in a comparison.
struct KeyPlaces {
  /// A stretch of a string that stands in the file as it reads. Each new line and each escape starts another.
  struct Run {
    int offset = 0;  ///< In the string's value.
    std::string text;
    FilePlace place;
  };

  std::map<std::string, FilePlace> byKey;  ///< The items of a list are there too, as `keep.0`.
  std::map<std::string, std::vector<Run>> runsByKey;

  /// Marks `error` as being about `key`, and points it at the file's line; at its span, if it has one.
  Error& locate(Error& error, const std::string& key) const;
  bool operator==(const KeyPlaces&) const { return true; }
};

/// A `[[hook]]` table. An empty expression is an absent one.
struct HookSpec {
  HookId id = newHookId();
  std::string name;
  HookKind kind = HookKind::Forward;
  std::string at;
  bool withKwargs = false;
  bool prepend = false;
  bool alwaysCall = false;
  bool enabled = true;
  std::string when;
  std::string edit;
  std::string pauseIf;
  CaptureMode capture = CaptureMode::Stats;
  std::string note;
  KeyPlaces places;

  bool operator==(const HookSpec&) const = default;
};

}  // namespace hookscope
