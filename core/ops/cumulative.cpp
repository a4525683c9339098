#include "core/ops/cumulative.h"

#include <cmath>
#include <numeric>

#include "core/ops/elementwise.h"
#include "core/ops/lanes.h"
#include "core/ops/layout.h"
#include "core/ops/pointwise.h"

namespace hookscope::ops {
namespace {

/// Running totals, kept in float64 or int64.
template <class Join>
Tensor runningTotals(const Tensor& x, int64_t axis, const Join& join) {
  const Tensor wide = widened(x);
  const Tensor totals =
      mapLanes({wide}, axis, wide.dtype(), x.size(axis), [&](void* out, const void* const* in, int64_t length) {
        const auto run = [&]<class T>(T) {
          std::partial_sum(static_cast<const T*>(in[0]), static_cast<const T*>(in[0]) + length, static_cast<T*>(out),
                           join);
        };
        isFloat(x.dtype()) ? run(double{}) : run(uint64_t{});
      });
  return isFloat(x.dtype()) ? heldAs(totals, x.dtype()) : totals;
}

/// One lane of the input's gradient, from those of the result's gradient, the input and the result.
using LaneRule = void (*)(double* out, const double* grad, const double* x, const double* y, int64_t length);

Tensor withLaneRule(const Tensor& y, const Tensor& x, int64_t axis, LaneRule rule) {
  return recordGradient(y, {x}, [=](const Tensor& grad, const Needs&) {
    const auto kernel = [rule](void* out, const void* const* in, int64_t length) {
      const auto lane = [in](int i) { return static_cast<const double*>(in[i]); };
      rule(static_cast<double*>(out), lane(0), lane(1), lane(2), length);
    };
    return Tensors{mapLanes({widened(grad), widened(x), widened(y)}, axis, DType::Float64, x.size(axis), kernel)};
  });
}

void sumRule(double* out, const double* grad, const double*, const double*, int64_t length) {
  double later = 0;
  for (int64_t i = length; i-- > 0;) out[i] = later += grad[i];
}

/// Without a division, so zeros need no care.
void productRule(double* out, const double* grad, const double* x, const double* y, int64_t length) {
  double later = 0;
  for (int64_t i = length; i-- > 0;) {
    later += grad[i];
    out[i] = i > 0 ? later * y[i - 1] : later;
    later *= x[i];
  }
}

void logSumExpRule(double* out, const double* grad, const double* x, const double* y, int64_t length) {
  double later = 0;
  for (int64_t i = length; i-- > 0;) {
    later += grad[i];
    out[i] = later * std::exp(x[i] - y[i]);
    if (i > 0) later *= std::exp(y[i - 1] - y[i]);
  }
}

}  // namespace

Tensor cumSum(const Tensor& x, int64_t axis) {
  return withLaneRule(runningTotals(x, axis, std::plus()), x, axis, sumRule);
}

Tensor cumProd(const Tensor& x, int64_t axis) {
  return withLaneRule(runningTotals(x, axis, std::multiplies()), x, axis, productRule);
}

Tensor logCumSumExp(const Tensor& x, int64_t axis) {
  requireFloat(x, "logcumsumexp");
  const auto join = [](double a, double b) {
    return std::isinf(a) && a == b ? a : std::fmax(a, b) + std::log1p(std::exp(-std::abs(a - b)));
  };
  return withLaneRule(runningTotals(x, axis, join), x, axis, logSumExpRule);
}

Tensor argCumExtreme(const Tensor& x, int64_t axis, bool largest) {
  return mapLanes({x}, axis, DType::Int64, x.size(axis), [&](void* out, const void* const* in, int64_t length) {
    visitElement(x.dtype(), [&]<class T>(T) {
      const auto* values = static_cast<const T*>(in[0]);
      int64_t best = 0;
      for (int64_t i = 0; i < length; ++i) {
        if (isNanValue(values[i]) || (largest ? values[i] >= values[best] : values[i] <= values[best])) best = i;
        static_cast<int64_t*>(out)[i] = best;
      }
    });
  });
}

Tensor difference(const Tensor& x, int64_t axis) {
  const Tensor later = slice(x, axis, 1, x.size(axis));
  const Tensor earlier = slice(x, axis, 0, -1);
  return x.dtype() == DType::Bool ? bitwiseXor(later, earlier) : later - earlier;
}

}  // namespace hookscope::ops
