#include "core/ops/lanes.h"

#include "core/base/threads.h"
#include "core/ops/layout.h"
#include "core/tensor/convert.h"
#include "core/tensor/loop.h"

namespace hookscope::ops {
namespace {

char* laneOf(const Tensor& rows, int64_t lane) {
  const int64_t first = rows.offset() + lane * rows.size(-1);
  return static_cast<char*>(const_cast<void*>(rows.storage()->data())) + first * bytesInMemory(rows.dtype());
}

}  // namespace

Tensor mapLanes(const Tensors& inputs, int64_t axis, DType dtype, int64_t resultLength, const LaneKernel& kernel) {
  Tensors rows;
  for (const Tensor& input : inputs) rows.push_back(moveAxis(input.detached(), axis, -1).contiguous());
  const int64_t length = rows.front().size(-1);
  Shape shape = rows.front().shape();
  if (!shape.empty()) {
    shape.back() = resultLength;
  } else if (resultLength != 1) {
    shape = {resultLength};
  }
  const Tensor result = Tensor::empty(dtype, shape);
  const int64_t lanes = resultLength == 0 ? 0 : result.count() / resultLength;
  parallelFor(lanes, kElementsPerTask / (length + 1), [&](int64_t begin, int64_t end) {
    std::vector<const void*> in(rows.size());
    for (int64_t lane = begin; lane < end; ++lane) {
      for (size_t i = 0; i < rows.size(); ++i) in[i] = laneOf(rows[i], lane);
      kernel(laneOf(result, lane), in.data(), length);
    }
  });
  return moveAxis(result, -1, axis).contiguous();
}

Tensor widened(const Tensor& x) { return convert(x, isFloat(x.dtype()) ? DType::Float64 : DType::Int64); }

}  // namespace hookscope::ops
