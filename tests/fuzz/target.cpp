#include "tests/fuzz/target.h"

#include <algorithm>

namespace hookscope::fuzz {
namespace {

std::map<std::string, Target>& registry() {
  static std::map<std::string, Target> byName;
  return byName;
}

}  // namespace

void Target::feed(std::string_view input) const {
  try {
    read(input);
  } catch (const Error&) {
    return;
  }
}

const std::map<std::string, Target>& targets() { return registry(); }

AddTarget::AddTarget(const std::string& name, Target target) { registry().emplace(name, std::move(target)); }

std::vector<Path> fixturesEnding(const std::vector<std::string>& endings, size_t mostBytes) {
  std::vector<Path> files;
  for (const char* folder : {"tests/fixtures", "resources"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      const auto matches = [&](const std::string& ending) { return entry.path().native().ends_with(ending); };
      if (entry.is_regular_file() && entry.file_size() <= mostBytes && std::ranges::any_of(endings, matches)) {
        files.push_back(entry.path());
      }
    }
  }
  std::ranges::sort(files);
  return files;
}

Seeds contentsOf(const std::vector<Path>& files) {
  Seeds seeds;
  for (const Path& file : files) seeds.push_back(readFile(file));
  return seeds;
}

Bytes exactCopy(std::string_view input) {
  const auto held = std::make_shared<const std::vector<char>>(input.begin(), input.end());
  return {held, input.empty() ? "" : held->data(), held->size()};
}

}  // namespace hookscope::fuzz
