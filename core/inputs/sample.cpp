#include "core/inputs/sample.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/inputs/sizes.h"

namespace hookscope {

int64_t paddedLength(const Value& input, int64_t length, std::string_view unit) {
  if (!input.shape || input.shape->empty()) return length;
  const Dimension& last = input.shape->back();
  const int64_t most = isFixed(last) ? last.size : last.most;
  if (length > most) {
    throw error("it has {} {}, but the model takes at most {}", length, unit, most)
        .withHint("Shorten it, or export the model with a greater length.");
  }
  return std::max(length, isFixed(last) ? last.size : last.least);
}

Tensor batched(const Value& input, const Tensor& sample) {
  const int64_t added = input.shape ? std::ssize(*input.shape) - sample.rank() : 1;
  Shape shape = sample.shape();
  Ints strides = sample.strides();
  for (int64_t axis = added - 1; axis >= 0; --axis) {
    const Dimension dimension = input.shape ? (*input.shape)[axis] : Dimension();
    shape.insert(shape.begin(), std::max<int64_t>(1, isFixed(dimension) ? dimension.size : dimension.least));
    strides.insert(strides.begin(), 0);
  }
  const Tensor repeated = sample.viewAs(shape, strides, sample.offset()).contiguous();
  return repeated.viewAs(shape, rowMajorStrides(shape), repeated.offset());
}

Tensor realSteps(int64_t length, int64_t first, int64_t count) {
  Ints isReal(length, 0);
  std::fill_n(isReal.begin() + first, count, 1);
  return Tensor::fromInts(isReal, {length}, DType::Bool);
}

}  // namespace hookscope
