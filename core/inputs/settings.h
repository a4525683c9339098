#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/base/files.h"

namespace hookscope {

/// A value in one of Hugging Face's JSON files. A missing key reads as null, and null as the fallback. A value of
/// another type than was asked for is an Error that names its key.
class Settings {
 public:
  Settings() = default;
  static Settings parse(std::string_view json);
  /// Null if there is no such file.
  static Settings read(const Path& file);

  explicit operator bool() const;
  bool isText() const;
  bool isNumber() const;
  bool isList() const;
  bool isTrue() const;

  Settings operator[](const std::string& key) const;
  Settings item(size_t index) const;
  std::vector<Settings> items() const;
  /// The values of an object, each of which knows its key.
  std::vector<Settings> members() const;
  const std::string& key() const { return key_; }
  Settings orElse(const Settings& other) const { return *this ? *this : other; }

  std::string text(std::string_view fallback = "") const;
  double number(double fallback = 0) const;
  int64_t integer(int64_t fallback = 0) const;
  bool flag(bool fallback = false) const;

 private:
  Settings(std::shared_ptr<const void> node, std::string key) : node_(std::move(node)), key_(std::move(key)) {}
  void require(bool isRight, std::string_view kind) const;

  std::shared_ptr<const void> node_;
  std::string key_;
};

}  // namespace hookscope
