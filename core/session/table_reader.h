#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/files.h"
#include "core/session/toml_parsing.h"
#include "core/tensor/dtype.h"

namespace hookscope {

/// Reads one table of a session file by type, with errors that point at the value at fault.
class TableReader {
 public:
  /// `context` starts each message: `hook "unmask"`. Paths are relative to `folder`.
  TableReader(const toml::table& table, const SourceText& source, Path folder, std::string context = {})
      : table_(&table), source_(&source), folder_(std::move(folder)), context_(std::move(context)) {}

  void setContext(std::string context) { context_ = std::move(context); }
  /// Any other key is an Error that suggests the nearest.
  void allowOnly(const std::vector<std::string>& keys) const;
  void require(const std::string& key, const std::string& hint) const;

  bool has(const std::string& key) const { return table_->contains(key); }
  const toml::node& node(const std::string& key) const { return *table_->get(key); }
  /// In the file's order.
  std::vector<std::string> keys() const;

  /// These give the fallback, or nothing, for a key that is left out.
  std::string text(const std::string& key) const;
  bool flag(const std::string& key, bool fallback) const;
  int64_t integer(const std::string& key, int64_t fallback) const;
  double number(const std::string& key, double fallback) const;
  Path path(const std::string& key) const;
  std::optional<DType> dtype(const std::string& key, const std::vector<DType>& allowed) const;
  /// A lone string is a list of one.
  std::vector<std::string> texts(const std::string& key) const;
  /// The position of the value among `names`, in any letter case and with `-` and `_` alike.
  size_t choice(const std::string& key, const std::vector<std::string>& names, size_t fallback) const;
  std::optional<TableReader> table(const std::string& key, const std::string& context) const;
  /// A lone table is a list of one.
  std::vector<TableReader> tables(const std::string& key, const std::string& context) const;

  KeyPlaces places() const;
  FilePlace placeOf(const toml::node& node) const;
  FilePlace placeOfKey(const std::string& key) const;
  Error problem(const FilePlace& place, const std::string& cause) const;
  /// About the value of `key`.
  Error problem(const std::string& key, const std::string& cause) const;
  Error wrongType(const std::string& key, const toml::node& value, const std::string& wanted) const;

 private:
  FilePlace placeOf(const toml::source_region& region) const;

  const toml::table* table_;
  const SourceText* source_;
  Path folder_;
  std::string context_;
};

}  // namespace hookscope
