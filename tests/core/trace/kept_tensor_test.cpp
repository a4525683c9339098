#include "core/trace/kept_tensor.h"

#include <gmock/gmock.h>

#include <thread>

namespace hookscope {
namespace {

using testing::ElementsAre;

/// 16 bytes.
Tensor fourFrom(double first) { return Tensor::fromValues({first, first + 1, first + 2, first + 3}, {4}); }

TEST(TensorKeeper, ViewsAndWeightsCostNothingMore) {
  TensorKeeper keeper(100);
  const Tensor tensor = fourFrom(0);
  const Tensor weight = fourFrom(0);
  weight.storage()->markAsWeight();
  std::vector kept{keeper.keep(tensor), keeper.keep(tensor.viewAs({2}, {2}, 1)), keeper.keep(weight)};
  EXPECT_EQ(keeper.bytesInMemory(), 16);
  kept.clear();
  EXPECT_EQ(keeper.bytesInMemory(), 0);
}

TEST(TensorKeeper, SpillsPastItsBudgetAndLetsTheMemoryGo) {
  std::shared_ptr<const KeptTensor> kept;
  std::weak_ptr<const Storage> storage;
  {
    TensorKeeper keeper(8);
    const Tensor tensor = fourFrom(10).labelled(DType::Float16);
    storage = tensor.storage();
    kept = keeper.keep(tensor.viewAs({2}, {2}, 1));
    EXPECT_EQ(keeper.bytesInMemory(), 0);
  }
  EXPECT_TRUE(storage.expired());
  EXPECT_EQ(kept->load().dtype(), DType::Float16);
  EXPECT_THAT(kept->load().toValues(), ElementsAre(11, 13));
}

TEST(TensorKeeper, OptionalTensorsStopAtHalfTheBudget) {
  TensorKeeper keeper(32);
  const auto first = keeper.keepIfRoom(fourFrom(0));
  EXPECT_TRUE(first);
  EXPECT_FALSE(keeper.keepIfRoom(fourFrom(0)));
}

TEST(TensorKeeper, ServesSeveralThreads) {
  TensorKeeper keeper(32);
  const auto work = [&](int start) {
    std::shared_ptr<const KeptTensor> last = keeper.keep(fourFrom(start));
    for (int i = start + 1; i < start + 500; ++i) {
      const auto next = keeper.keep(fourFrom(i));
      EXPECT_EQ(last->load().at(3), i + 2);
      last = next;
    }
  };
  std::vector<std::jthread> threads;
  for (const int start : {0, 1000, 2000}) threads.emplace_back(work, start);
  threads.clear();
  EXPECT_EQ(keeper.bytesInMemory(), 0);
}

}  // namespace
}  // namespace hookscope
