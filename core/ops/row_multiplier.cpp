#include "core/ops/row_multiplier.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/ops/autograd.h"
#include "core/ops/matmul.h"
#include "core/ops/rows.h"
#include "core/tensor/copy.h"
#include "core/tensor/weight_cache.h"

namespace hookscope::ops {
namespace {

/// A copy also aligns what a file holds, so that no load straddles two cache lines.
Tensor rowMajorOnce(const Tensor& weight) {
  return *WeightCache(weight, "rows", weight.count() * sizeof(float)).findOrMake([&] {
    Tensor rows = Tensor::empty(DType::Float32, weight.shape());
    copyElements(weight, rows);
    return rows;
  });
}

}  // namespace

bool RowMultiplier::isQuickFor(const Tensor& matrix, int64_t rows) {
  constexpr int64_t kMostRows = 3;
  constexpr int64_t kMostElementsInCache = int64_t{1} << 18;
  return rows <= kMostRows && matrix.count() <= kMostElementsInCache && matrix.storage()->isWeight();
}

RowMultiplier::RowMultiplier(const Tensor& matrix, const Tensor& bias, int64_t rows)
    : isQuick_(isQuickFor(matrix, rows)),
      matrix_(isQuick_ ? rowMajorOnce(matrix) : matrix),
      bias_(bias.defined() ? bias.contiguous() : bias),
      rows_(rows) {}

void RowMultiplier::operator()(const float* in, float* out) const {
  const int64_t depth = matrix_.size(0);
  const int64_t columns = matrix_.size(1);
  if (!isQuick_) {
    const Recording none(nullptr);
    const Tensor left = Tensor::empty(DType::Float32, {rows_, depth});
    std::copy_n(in, left.count(), left.mutableData<float>());
    std::copy_n(matmulAdd(left, matrix_, bias_).contiguous().data<float>(), rows_ * columns, out);
    return;
  }
  for (int64_t row = 0; row < rows_; ++row) {
    rows::kernels<float>().timesMatrix(in + row * depth, depth, matrix_.data<float>(), columns,
                                       bias_.defined() ? bias_.data<float>() : nullptr, out + row * columns);
  }
}

}  // namespace hookscope::ops
