#include "core/base/arena.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

#include "tests/support/sanitizers.h"

namespace hookscope {
namespace {

constexpr size_t kMB = size_t{1} << 20;

class ArenaTest : public testing::Test {
 protected:
  void SetUp() override {
    if (kIsSanitized) GTEST_SKIP() << "A sanitizer's build uses no arena, and may refuse it the addresses to grow in.";
  }

  Arena arena;
};

TEST_F(ArenaTest, JoinsAndSplitsFreedBlocks) {
  const std::vector<char*> small{arena.take(2 * kMB), arena.take(2 * kMB), arena.take(2 * kMB)};
  EXPECT_EQ(arena.reuse(1), nullptr);
  for (const int i : {0, 2, 1}) arena.give(small[i], 2 * kMB, SIZE_MAX);
  char* const large = arena.reuse(5 * kMB);
  char* const rest = arena.reuse(kMB);
  EXPECT_EQ(large, small[0]);
  EXPECT_EQ(rest, large + 5 * kMB);
  EXPECT_EQ(arena.mappedBytes(), 6 * kMB);
  arena.give(large, 5 * kMB, SIZE_MAX);
  arena.give(rest, kMB, SIZE_MAX);
}

TEST_F(ArenaTest, GrowsOnlyByWhatItsIdleEndLacks) {
  arena.give(arena.take(6 * kMB), 6 * kMB, SIZE_MAX);
  arena.give(arena.take(8 * kMB), 8 * kMB, SIZE_MAX);
  EXPECT_EQ(arena.mappedBytes(), 8 * kMB);
}

TEST_F(ArenaTest, GivesBackIdlePagesPastItsLimitAndNoOthers) {
  char* const freed = arena.take(3 * kMB + 1);
  char* const held = arena.take(kMB);
  std::fill_n(held, kMB, 'x');
  arena.give(freed, 3 * kMB + 1, kMB);
  EXPECT_EQ(arena.mappedBytes(), kMB);
  EXPECT_EQ(std::count(held, held + kMB, 'x'), kMB);
  arena.give(held, kMB, 0);
  EXPECT_EQ(arena.mappedBytes(), 0);
}

TEST_F(ArenaTest, NeverOverlapsBlocksAndGrowsNoFurtherForTheSameRequests) {
  std::vector<size_t> mapped;
  for (int run = 0; run < 2; ++run) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): both runs are to ask the same.
    std::map<char*, size_t> live;
    std::vector<char*> byAge;
    for (int i = 0; i < 2000; ++i) {
      const size_t bytes = 1 + random() % (size_t{4096} << random() % 12);
      const auto block = live.emplace(byAge.emplace_back(arena.take(bytes)), bytes).first;
      ASSERT_EQ(live.size(), byAge.size());
      ASSERT_TRUE(block == live.begin() || std::prev(block)->first + std::prev(block)->second <= block->first);
      ASSERT_TRUE(std::next(block) == live.end() || block->first + bytes <= std::next(block)->first);
      if (byAge.size() < 20) continue;
      const auto freed = byAge.begin() + random() % byAge.size();
      arena.give(*freed, live.extract(*freed).mapped(), SIZE_MAX);
      byAge.erase(freed);
    }
    for (const auto& [start, bytes] : live) arena.give(start, bytes, SIZE_MAX);
    mapped.push_back(arena.mappedBytes());
  }
  EXPECT_EQ(mapped[1], mapped[0]);
}

}  // namespace
}  // namespace hookscope
