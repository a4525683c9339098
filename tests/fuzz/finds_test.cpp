#include <gtest/gtest.h>

#include <algorithm>

#include "tests/fuzz/target.h"

namespace hookscope::fuzz {
namespace {

const Path kFinds = "tests/fixtures/fuzz";

/// Each is `TARGET/FAULT`.
std::vector<std::string> keptFinds() {
  std::vector<std::string> finds;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(kFinds, ignored)) {
    if (entry.is_regular_file()) finds.push_back(entry.path().lexically_relative(kFinds).string());
  }
  std::ranges::sort(finds);
  return finds;
}

std::vector<std::string> targetNames() {
  std::vector<std::string> names;
  for (const auto& [name, target] : targets()) names.push_back(name);
  return names;
}

std::string testName(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

class KeptFind : public testing::TestWithParam<std::string> {};

TEST_P(KeptFind, IsReadOrRefusedWithAnError) {
  const Target& target = targets().at(Path(GetParam()).parent_path().string());
  const std::string input = readFile(kFinds / GetParam());
  EXPECT_NO_THROW(target.feed(input));
}

INSTANTIATE_TEST_SUITE_P(Fuzz, KeptFind, testing::ValuesIn(keptFinds()), testName);

class FuzzTarget : public testing::TestWithParam<std::string> {};

// From seeds that are all refused, a fuzzer would reach little and seem to find nothing wrong.
TEST_P(FuzzTarget, HasASeedThatItsReaderAccepts) {
  const Target& target = targets().at(GetParam());
  std::string refusals;
  for (const std::string& seed : target.seeds()) {
    try {
      target.read(seed);
      return;
    } catch (const Error& refusal) {
      refusals += refusal.message() + "\n";
    }
  }
  FAIL() << "No seed is accepted.\n" << refusals;
}

INSTANTIATE_TEST_SUITE_P(Fuzz, FuzzTarget, testing::ValuesIn(targetNames()), testName);

}  // namespace
}  // namespace hookscope::fuzz
