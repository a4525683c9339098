#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"

namespace hookscope {

/// One Python value in a pickle. A call is recorded, never made.
struct PickleValue {
  enum class Kind : uint8_t { None, Bool, Int, Float, Text, Binary, Tuple, List, Set, Dict, Global, Call, Persistent };

  Kind kind = Kind::None;
  int64_t integer = 0;  ///< Bool and Int.
  double real = 0;
  /// Text, in UTF-8; Binary, as a slice of the pickle; `module.name` for a Global and for what a Call calls.
  Bytes bytes;
  /// A sequence's elements, a Call's arguments, or the one id of a Persistent.
  std::vector<const PickleValue*> items;
  /// The keys and values of a Dict, or of a Call that makes one, such as OrderedDict.
  std::vector<std::pair<const PickleValue*, const PickleValue*>> entries;
  const PickleValue* state = nullptr;  ///< What a Call's result would be given through `__setstate__`.

  bool isSequence() const { return kind == Kind::Tuple || kind == Kind::List || kind == Kind::Set; }
  bool isCallOf(std::string_view global) const { return kind == Kind::Call && bytes.view() == global; }

  /// The entry with this text for its key, or null.
  const PickleValue* find(std::string_view key) const;

  // Each of these fails if the value is of another kind.
  const PickleValue& item(size_t index) const;
  int64_t asInteger() const;
  std::vector<int64_t> asIntegers() const;
  std::string_view asText() const;
  std::string_view asGlobal() const;
};

/// A pickle of protocol 2 to 5, parsed as data. Its values hold no cycle, and are bounded in depth and in number
/// even when shared ones are counted each time, so a reader may walk them recursively.
class Pickle {
 public:
  /// A global that `isKnown` refuses is an Error that names it. Python 2's `__builtin__` is spelled `builtins`.
  Pickle(const Bytes& bytes, const std::function<bool(std::string_view global)>& isKnown);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleValue& root() const { return *root_; }

 private:
  std::deque<PickleValue> values_;
  const PickleValue* root_ = nullptr;
};

}  // namespace hookscope
