#include "core/base/cache.h"

#include <gtest/gtest.h>

namespace hookscope {
namespace {

TEST(Cache, DropsWhatWasUsedLongestAgo) {
  Cache cache(20);
  cache.put({1, "a"}, std::make_shared<int>(1), 10);
  cache.put({1, "b"}, std::make_shared<int>(2), 10);
  EXPECT_EQ(*cache.find<int>({1, "a"}), 1);

  cache.put({1, "c"}, std::make_shared<int>(3), 10);

  EXPECT_TRUE(cache.find<int>({1, "a"}));
  EXPECT_FALSE(cache.find<int>({1, "b"}));
  EXPECT_EQ(cache.usedBytes(), 20);
}

TEST(Cache, OversizedEntryIsNotKeptAndHidesTheOldOne) {
  Cache cache(20);
  cache.put({1, "a"}, std::make_shared<int>(1), 10);
  cache.put({1, "a"}, std::make_shared<int>(2), 21);
  EXPECT_FALSE(cache.find<int>({1, "a"}));
  EXPECT_EQ(cache.usedBytes(), 0);
}

TEST(Cache, DroppingAnOwnerSparesTheOthers) {
  Cache cache(100);
  for (const uint64_t owner : {1, 2, 3}) cache.put({owner, "a"}, std::make_shared<int>(0), 10);
  cache.dropOwner(2);
  EXPECT_FALSE(cache.find<int>({2, "a"}));
  EXPECT_EQ(cache.usedBytes(), 20);
}

TEST(Cache, ClearingLeavesTheBudget) {
  Cache cache(100);
  cache.put({1, "a"}, std::make_shared<int>(0), 0);
  cache.clear();
  EXPECT_EQ(cache.find<int>({1, "a"}), nullptr);
  cache.put({1, "b"}, std::make_shared<int>(0), 100);
  EXPECT_EQ(cache.usedBytes(), 100);
}

TEST(Cache, DyingEntryMayCallBackIntoIt) {
  Cache cache(100);
  cache.put({1, "a"}, std::shared_ptr<const void>(nullptr, [&](const void*) { cache.dropOwner(2); }), 10);
  cache.put({2, "a"}, std::make_shared<int>(0), 10);
  cache.setBudget(10);
  EXPECT_EQ(cache.usedBytes(), 0);
}

}  // namespace
}  // namespace hookscope
