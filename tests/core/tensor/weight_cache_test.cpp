#include "core/tensor/weight_cache.h"

#include <gmock/gmock.h>

namespace hookscope {
namespace {

/// How often something of this size is made for two uses.
int timesMade(const Tensor& source, size_t bytes) {
  int made = 0;
  for (int use = 0; use < 2; ++use)
    WeightCache(source, std::to_string(bytes), bytes).findOrMake([&] { return ++made; });
  return made;
}

TEST(WeightCache, MakesOnceForEachViewOfAWeight) {
  const Tensor tensor = Tensor::fromValues({1, 2}, {2});
  EXPECT_EQ(timesMade(tensor, 8), 2);
  tensor.storage()->markAsWeight();
  EXPECT_EQ(timesMade(tensor, 8), 1);
  EXPECT_EQ(timesMade(tensor, 8), 0);
  EXPECT_EQ(timesMade(tensor.viewAs({1}, {1}, 1), 8), 1);
}

TEST(WeightCache, LetsOnlyLargeCopiesPassAndStillFindsEarlierOnes) {
  const Tensor weight = Tensor::fromValues({1, 2}, {2});
  weight.storage()->markAsWeight();
  EXPECT_EQ(timesMade(weight, 2 << 20), 1);
  const PassingCopies passing(true);
  EXPECT_EQ(timesMade(weight, 2 << 20), 0);
  EXPECT_EQ(timesMade(weight, 3 << 20), 2);
  EXPECT_EQ(timesMade(weight, 8), 1);
}

}  // namespace
}  // namespace hookscope
