#include "core/tensor/copy.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "core/tensor/map.h"

namespace hookscope {
namespace {

Tensor counting(const Shape& shape, DType dtype = DType::Float32) {
  Ints values(elementCount(shape));
  std::iota(values.begin(), values.end(), 0);
  return Tensor::fromInts(values, shape, dtype);
}

TEST(Copy, EveryOrderOfTheAxesKeepsTheElements) {
  for (const DType dtype : {DType::Float32, DType::Int64}) {
    const Tensor x = counting({3, 37, 5, 34}, dtype);
    Ints order{0, 1, 2, 3};
    do {
      Shape shape;
      Ints strides;
      for (const int64_t axis : order) {
        shape.push_back(x.shape()[axis]);
        strides.push_back(x.strides()[axis]);
      }
      const Tensor view = x.viewAs(shape, strides, 0);
      const Ints copied = view.contiguous().toInts();
      for (int64_t i = 0; i < view.count(); ++i) ASSERT_EQ(copied[i], view.integerAt(i)) << toString(order);
    } while (std::ranges::next_permutation(order).found);
  }
}

TEST(Copy, FillsOnlyTheTargetView) {
  const Tensor target = counting({2, 3});
  copyElements(Tensor::fromValues({9}, {}).viewAs({2}, {0}, 0), target.viewAs({2}, {3}, 1));
  EXPECT_THAT(target.toValues(), ::testing::ElementsAre(0, 9, 2, 3, 9, 5));
}

TEST(MapElements, BroadcastsAndKeepsTheFirstFullInputsLayout) {
  const Tensor transposed = counting({700, 40}).viewAs({40, 700}, {1, 40}, 0);
  const Tensor column = counting({40, 1});
  const Tensor rowMajor = counting({40, 700});

  const Tensor sum = mapElements<float, float, float, float>(DType::Float32, {column, transposed, rowMajor},
                                                             [](float a, float b, float c) { return a + b + c; });

  EXPECT_EQ(sum.strides(), transposed.strides());
  for (int64_t i = 0; i < sum.count(); ++i)
    ASSERT_EQ(sum.at(i), column.at(i / 700) + transposed.at(i) + rowMajor.at(i));
}

}  // namespace
}  // namespace hookscope
