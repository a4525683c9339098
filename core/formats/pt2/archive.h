#pragma once

#include <string>

#include "core/formats/pt2/schema.h"
#include "core/formats/zip.h"

namespace hookscope::pt2 {

/// The zip of a `.pt2` file, with names relative to its one top folder.
class Archive {
 public:
  explicit Archive(Bytes bytes);

  bool contains(const std::string& name) const { return zip_.contains(top_ + name); }
  Bytes read(const std::string& name) const { return zip_.read(top_ + name); }
  Json readJson(const std::string& name) const;
  /// The name of its first program, which is `model` unless it was packaged otherwise.
  const std::string& programName() const { return programName_; }

 private:
  ZipReader zip_;
  std::string top_;
  std::string programName_;
};

}  // namespace hookscope::pt2
