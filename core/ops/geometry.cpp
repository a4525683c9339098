#include "core/ops/geometry.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/rearrange.h"
#include "core/ops/reduce.h"

namespace hookscope::ops {

Tensor distancesBetweenRows(const Tensor& a, const Tensor& b, double order) {
  if (a.rank() < 2 || b.rank() < 2 || a.size(-1) != b.size(-1)) {
    fail("the rows of shapes {} and {} have no distance", toString(a.shape()), toString(b.shape()));
  }
  // A few rows at a time, since all the differences together can be far larger than the result.
  constexpr int64_t kDifferencesAtOnce = 1 << 22;
  const int64_t rows = kDifferencesAtOnce / (b.count() + 1) + 1;
  Tensors parts;
  for (int64_t first = 0; first < std::max<int64_t>(a.size(-2), 1); first += rows) {
    parts.push_back(vectorNorm(unsqueeze(slice(a, -2, first, first + rows), -2) - unsqueeze(b, -3), order, {-1}));
  }
  return concat(parts, -2);
}

Tensor cross(const Tensor& a, const Tensor& b, int64_t axis) {
  if (a.rank() != b.rank() || a.size(axis) != 3 || b.size(axis) != 3) {
    fail("shapes {} and {} have no vector product along axis {}", toString(a.shape()), toString(b.shape()), axis);
  }
  return roll(a, axis, -1) * roll(b, axis, 1) - roll(a, axis, 1) * roll(b, axis, -1);
}

}  // namespace hookscope::ops
