#include "core/ops/softmax.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/threads.h"
#include "core/ops/autograd.h"
#include "core/ops/layout.h"
#include "core/ops/reduce.h"
#include "core/ops/rows.h"
#include "core/ops/vector_math.h"
#include "core/ops/working_type.h"

namespace hookscope::ops {
namespace {

enum class Kind { Plain, Safe, Logarithm };

using spans::expShifted;
using spans::largest;

double largest(const double* x, int64_t count) { return *std::max_element(x, x + count); }

double expShifted(const double* x, double* y, int64_t count, double shift) {
  double total = 0;
  for (int64_t i = 0; i < count; ++i) total += y[i] = std::exp(x[i] - shift);
  return total;
}

template <class T>
void softmaxOfRow(const T* x, int64_t count, Kind kind, T* y) {
  constexpr T kMasked = -std::numeric_limits<T>::infinity();
  const auto& kernels = rows::kernels<T>();
  // Shifting by the peak keeps exp() finite. A NaN or +inf reaches the total, and so the whole row.
  const T peak = largest(x, count);
  if (kind == Kind::Safe && peak == kMasked && std::all_of(x, x + count, [](T value) { return value == kMasked; })) {
    std::fill_n(y, count, T{0});
    return;
  }
  const T total = expShifted(x, y, count, peak);
  if (kind == Kind::Logarithm) {
    kernels.multiplyAdd(x, count, 1, -peak, y);
    kernels.multiplyAdd(y, count, 1, -std::log(total), y);
  } else {
    kernels.multiplyAdd(y, count, 1 / total, 0, y);
  }
}

Tensor softmaxOfRows(const Tensor& x, Kind kind) {
  const Tensor in = x.contiguous();
  Tensor result = Tensor::empty(workingType(x.dtype()), x.shape());
  if (x.count() == 0) return result;
  const int64_t length = x.size(-1);
  visitFloat(x.dtype(), [&]<class T>(T) {
    parallelFor(x.count() / length, grainFor(length), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        softmaxOfRow(in.data<T>() + row * length, length, kind, result.mutableData<T>() + row * length);
      }
    });
  });
  return result;
}

Tensor softmaxAlong(const Tensor& x, int64_t axis, Kind kind) {
  requireFloat(x, "softmax");
  if (normalizeAxis(axis, x.rank()) < x.rank() - 1) {
    return transpose(softmaxAlong(transpose(x, axis, -1), -1, kind), axis, -1);
  }
  const Tensor y = softmaxOfRows(x, kind);
  return recordGradient(y.labelled(x.dtype()), {x}, [y, kind](const Tensor& arriving, const Needs&) {
    const Tensor grad = asWorking(arriving);
    if (kind == Kind::Logarithm) return Tensors{grad - exp(y) * sum(grad, {-1}, true)};
    return Tensors{y * (grad - sum(grad * y, {-1}, true))};
  });
}

}  // namespace

Tensor softmax(const Tensor& x, int64_t axis) { return softmaxAlong(x, axis, Kind::Plain); }
Tensor safeSoftmax(const Tensor& x, int64_t axis) { return softmaxAlong(x, axis, Kind::Safe); }
Tensor logSoftmax(const Tensor& x, int64_t axis) { return softmaxAlong(x, axis, Kind::Logarithm); }

}  // namespace hookscope::ops
