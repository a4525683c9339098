#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/files.h"

namespace hookscope::fuzz {

using Seeds = std::vector<std::string>;

/// A way in for bytes from anywhere.
struct Target {
  /// Hands the bytes to the real reader. An Error is a good answer; any other exception is a find.
  std::function<void(std::string_view)> read;
  /// Made from the fixtures. The working folder is the project's root.
  std::function<Seeds()> seeds;

  void feed(std::string_view input) const;
};

/// By name, which is also that of the target's folder of finds in tests/fixtures/fuzz.
const std::map<std::string, Target>& targets();

/// A constant of this type in a file of targets/ adds a target.
struct AddTarget {
  AddTarget(const std::string& name, Target target);
};

/// The files under tests/fixtures and resources whose paths end in one of these ways. Large ones slow a fuzzer down.
std::vector<Path> fixturesEnding(const std::vector<std::string>& endings, size_t mostBytes = 32 << 10);
Seeds contentsOf(const std::vector<Path>& files);

/// A copy with no spare byte after it, so that a sanitizer sees a read past its end.
Bytes exactCopy(std::string_view input);

}  // namespace hookscope::fuzz
