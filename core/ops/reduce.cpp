#include "core/ops/reduce.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/pointwise.h"
#include "core/ops/unary.h"
#include "core/tensor/convert.h"
#include "core/tensor/loop.h"

namespace hookscope::ops {
namespace {

/// Which axes of a shape are reduced.
struct Reduction {
  Shape shape;
  std::vector<bool> reduced;
  Ints axes;
  Shape kept;  ///< With size 1 for each reduced axis.
  Shape result;
  int64_t length = 1;  ///< How many elements make one result.

  Reduction(const Tensor& x, const Ints& listed, bool keepAxes)
      : shape(x.shape()), reduced(std::max(x.rank(), 1), listed.empty()), axes(listed), kept(shape) {
    for (const int64_t axis : listed) {
      const int index = normalizeAxis(axis, x.rank());
      if (reduced[index]) fail("axis {} is listed twice in {}", index, toString(listed));
      reduced[index] = true;
    }
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (reduced[axis]) length *= std::exchange(kept[axis], 1);
      if (keepAxes || !reduced[axis]) result.push_back(kept[axis]);
    }
  }
};

/// A tensor as a row-major [outer, length, inner] whose middle axis is reduced. It is copied only if the
/// reduced axes do not lie side by side in memory.
struct Blocks {
  Tensor values;
  int64_t outer = 1;
  int64_t length;
  int64_t inner = 1;
  Ints resultStrides;

  Blocks(const Tensor& x, const Reduction& reduction) : length(reduction.length) {
    std::vector<int> order = memoryOrder(x.strides());
    const auto isKept = [&](int axis) { return !reduction.reduced[axis]; };
    const auto isFolded = [&](int axis) { return !isKept(axis) && x.shape()[axis] != 1; };
    const auto last = std::find_if(order.rbegin(), order.rend(), isFolded).base();
    std::stable_partition(order.begin(), last, isKept);
    for (auto axis = order.begin(); axis != order.end(); ++axis) {
      (axis < last || length == 1 ? outer : inner) *= reduction.kept[*axis];
    }
    values = permute(x.detached(), Ints(order.begin(), order.end())).contiguous();
    resultStrides = denseStrides(reduction.kept, order);
  }
};

/// How to fold elements of type T: each goes through `lift(element, resultIndex)` and is then joined to the total.
template <class Total, class Lift, class Join>
struct Fold {
  Total start;
  Lift lift;
  Join join;

  template <class T>
  Total row(const T* values, int64_t length, int64_t resultIndex) const {
    // Independent totals, which the compiler turns into vectors.
    std::array<Total, 8> totals;
    totals.fill(start);
    int64_t i = 0;
    for (; i + 8 <= length; i += 8) {
      for (int lane = 0; lane < 8; ++lane) totals[lane] = join(totals[lane], lift(values[i + lane], resultIndex));
    }
    Total total = start;
    for (; i < length; ++i) total = join(total, lift(values[i], resultIndex));
    for (const Total part : totals) total = join(total, part);
    return total;
  }

  template <class T>
  void columns(const T* values, const Blocks& blocks, int64_t firstResult, int64_t width,
               Total* __restrict totals) const {
    std::fill_n(totals, width, start);
    for (int64_t i = 0; i < blocks.length; ++i, values += blocks.inner) {
      for (int64_t j = 0; j < width; ++j) totals[j] = join(totals[j], lift(values[j], firstResult + j));
    }
  }
};
template <class Total, class Lift, class Join>
Fold(Total, Lift, Join) -> Fold<Total, Lift, Join>;

constexpr auto kAsIs = [](auto value, int64_t) { return value; };

/// The totals, in the kept shape. `dtype` is held as Total is.
template <class T, class Total, class Lift, class Join>
Tensor foldBlocks(const Blocks& blocks, const Reduction& reduction, DType dtype, const Fold<Total, Lift, Join>& fold) {
  Tensor result = Tensor::empty(dtype, reduction.kept, blocks.resultStrides);
  auto* totals = result.mutableData<Total>();
  const T* values = blocks.values.data<T>();
  const int64_t grain = std::max<int64_t>(kElementsPerTask / (blocks.length + 1), blocks.inner == 1 ? 1 : 256);
  parallelFor(result.count(), grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end;) {
      const int64_t column = i % blocks.inner;
      const int64_t width = std::min(blocks.inner - column, end - i);
      const T* first = values + (i - column) * blocks.length + column;
      if (blocks.inner == 1) {
        totals[i] = fold.row(first, blocks.length, i);
      } else {
        fold.columns(first, blocks, i, width, totals + i);
      }
      i += width;
    }
  });
  return result;
}

/// Sums and products: floats in float64, and the rest in int64.
template <class Join>
Tensor accumulate(const Blocks& blocks, const Reduction& reduction, int start, const Join& join) {
  return visitElement(blocks.values.dtype(), [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      return foldBlocks<T>(blocks, reduction, DType::Int64, Fold{wrapping(start), kAsIs, join});
    } else {
      return foldBlocks<T>(blocks, reduction, DType::Float64, Fold{static_cast<double>(start), kAsIs, join});
    }
  });
}

Tensor wideSum(const Tensor& x, const Reduction& reduction) {
  return accumulate(Blocks(x, reduction), reduction, 0, std::plus());
}

/// From the kept shape and a wide dtype to the result's.
Tensor finish(const Tensor& totals, const Tensor& x, const Reduction& reduction) {
  return reshape(isFloat(x.dtype()) ? heldAs(totals, x.dtype()) : totals, reduction.result);
}

/// Records a gradient rule that sees the gradient and the result in the kept shape.
Tensor withRule(const Tensor& result, const Tensor& x, const Reduction& reduction,
                const std::function<Tensor(const Tensor& grad, const Tensor& y)>& rule) {
  return recordGradient(result, {x}, [result, reduction, rule](const Tensor& grad, const Needs&) {
    return Tensors{expand(rule(reshape(grad, reduction.kept), reshape(result, reduction.kept)), reduction.shape)};
  });
}

Tensor zeroWhere(const Tensor& mask, const Tensor& x) { return where(mask, Tensor::number(0), x); }

Tensor extremeValues(const Tensor& x, const Reduction& reduction, bool largest) {
  const Blocks blocks(x, reduction);
  const Tensor totals = visitElement(x.dtype(), [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    const T top = x.dtype() == DType::Bool ? 1 : (Limits::has_infinity ? Limits::infinity() : Limits::max());
    const T bottom = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    const auto larger = [](T a, T b) { return a < b || isNanValue(b) ? b : a; };
    const auto smaller = [](T a, T b) { return b < a || isNanValue(b) ? b : a; };
    return largest ? foldBlocks<T>(blocks, reduction, x.dtype(), Fold{bottom, kAsIs, larger})
                   : foldBlocks<T>(blocks, reduction, x.dtype(), Fold{top, kAsIs, smaller});
  });
  return reshape(totals, reduction.result);
}

Tensor extreme(const Tensor& x, const Reduction& reduction, bool largest) {
  if (reduction.length == 0) {
    fail("shape {} has no {} element along an empty axis", toString(x.shape()), largest ? "largest" : "smallest");
  }
  return withRule(extremeValues(x, reduction, largest), x, reduction,
                  [x, axes = reduction.axes](const Tensor& grad, const Tensor& y) {
                    const Tensor wins = equal(x, y);
                    return grad / sum(wins, axes, true) * wins;
                  });
}

Tensor overallExtreme(const Tensor& x, bool largest) {
  const Reduction reduction(x, {}, false);
  return withRule(extreme(x.detached(), reduction, largest), x, reduction, [x](const Tensor& grad, const Tensor& y) {
    const Tensor wins = bitwiseOr(equal(x, y), isNan(x));
    return where(wins, grad / sum(wins), Tensor::number(0));
  });
}

double degreesOfFreedom(const Reduction& reduction, double correction) {
  return std::max(static_cast<double>(reduction.length) - correction, 0.0);
}

/// In float64 and the kept shape.
Tensor wideVariance(const Tensor& x, const Reduction& reduction, double correction) {
  requireFloat(x, "a variance");
  const Blocks blocks(x, reduction);
  const Tensor sums = accumulate(blocks, reduction, 0, std::plus());
  const auto square = [totals = sums.data<double>(), count = static_cast<double>(reduction.length)](double value,
                                                                                                    int64_t i) {
    const double deviation = value - totals[i] / count;
    return deviation * deviation;
  };
  const Fold fold{0.0, square, std::plus()};
  const Tensor squares = x.dtype() == DType::Float64 ? foldBlocks<double>(blocks, reduction, DType::Float64, fold)
                                                     : foldBlocks<float>(blocks, reduction, DType::Float64, fold);
  return squares / degreesOfFreedom(reduction, correction);
}

Tensor normValues(const Tensor& x, double order, const Ints& axes, bool keepAxes) {
  if (order == 2) return sqrt(sum(x * x, axes, keepAxes));
  if (order == 0) return heldAs(sum(convert(x, DType::Bool), axes, keepAxes), x.dtype());
  if (std::isinf(order)) return (order > 0 ? amax : amin)(abs(x), axes, keepAxes);
  return pow(sum(pow(abs(x), Tensor::number(order)), axes, keepAxes), Tensor::number(1 / order));
}

Tensor normGradient(const Tensor& grad, const Tensor& x, const Tensor& norm, double order, const Ints& axes) {
  if (order == 0) return zerosLike(grad);
  if (order == 1) return sign(x) * grad;
  if (order == 2) return grad * zeroWhere(logicalNot(norm), x / norm);
  if (std::isinf(order)) {
    const Tensor wins = bitwiseOr(equal(abs(x), norm), isNan(x));
    return sign(x) * wins * (grad / sum(wins, axes, true));
  }
  const Tensor slope = sign(x) * pow(abs(x) / norm, Tensor::number(order - 1));
  return grad * zeroWhere(bitwiseOr(logicalNot(x), logicalNot(norm)), slope);
}

}  // namespace

Tensor sum(const Tensor& x, const Ints& axes, bool keepAxes) {
  const Reduction reduction(x, axes, keepAxes);
  return withRule(finish(wideSum(x, reduction), x, reduction), x, reduction,
                  [](const Tensor& grad, const Tensor&) { return grad; });
}

Tensor mean(const Tensor& x, const Ints& axes, bool keepAxes) {
  if (!isFloat(x.dtype())) return mean(cast(x, DType::Float32), axes, keepAxes);
  const Reduction reduction(x, axes, keepAxes);
  const auto count = static_cast<double>(reduction.length);
  return withRule(finish(wideSum(x, reduction) / count, x, reduction), x, reduction,
                  [count](const Tensor& grad, const Tensor&) { return grad / count; });
}

Tensor prod(const Tensor& x, const Ints& axes, bool keepAxes) {
  const Reduction reduction(x, axes, keepAxes);
  const Tensor result = finish(accumulate(Blocks(x, reduction), reduction, 1, std::multiplies()), x, reduction);
  return withRule(result, x, reduction, [x, axes](const Tensor& grad, const Tensor& y) {
    // The product of the others: only a lone zero has one that is not zero.
    const Tensor isZero = logicalNot(x);
    const Tensor factors = where(isZero, Tensor::number(1), x);
    const Tensor isLoneZero = bitwiseAnd(isZero, equal(sum(isZero, axes, true), Tensor::integer(1)));
    return grad * where(isLoneZero, prod(factors, axes, true), y / factors);
  });
}

Tensor amax(const Tensor& x, const Ints& axes, bool keepAxes) { return extreme(x, {x, axes, keepAxes}, true); }
Tensor amin(const Tensor& x, const Ints& axes, bool keepAxes) { return extreme(x, {x, axes, keepAxes}, false); }

Tensor max(const Tensor& x) { return overallExtreme(x, true); }
Tensor min(const Tensor& x) { return overallExtreme(x, false); }

Tensor all(const Tensor& x, const Ints& axes, bool keepAxes) {
  return extremeValues(convert(x, DType::Bool), {x, axes, keepAxes}, false);
}

Tensor any(const Tensor& x, const Ints& axes, bool keepAxes) {
  return extremeValues(convert(x, DType::Bool), {x, axes, keepAxes}, true);
}

Tensor variance(const Tensor& x, const Ints& axes, double correction, bool keepAxes) {
  const Reduction reduction(x, axes, keepAxes);
  return withRule(finish(wideVariance(x, reduction, correction), x, reduction), x, reduction,
                  [x, axes, freedom = degreesOfFreedom(reduction, correction)](const Tensor& grad, const Tensor&) {
                    return (x - mean(x, axes, true)) * (grad * (2 / freedom));
                  });
}

Tensor standardDeviation(const Tensor& x, const Ints& axes, double correction, bool keepAxes) {
  const Reduction reduction(x, axes, keepAxes);
  return withRule(finish(sqrt(wideVariance(x, reduction, correction)), x, reduction), x, reduction,
                  [x, axes, freedom = degreesOfFreedom(reduction, correction)](const Tensor& grad, const Tensor& y) {
                    return (x - mean(x, axes, true)) * (zeroWhere(logicalNot(y), grad / y) / freedom);
                  });
}

Tensor logSumExp(const Tensor& x, const Ints& axes, bool keepAxes) {
  if (!isFloat(x.dtype())) return logSumExp(cast(x, DType::Float32), axes, keepAxes);
  const Reduction reduction(x, axes, keepAxes);
  const Tensor peak = extremeValues(x, {x, axes, true}, true);
  const Tensor shift = zeroWhere(isInf(peak), peak);
  const Tensor result = log(sum(exp(x.detached() - shift), axes, true)) + shift;
  return withRule(reshape(result, reduction.result), x, reduction,
                  [x](const Tensor& grad, const Tensor& y) { return grad * exp(x - y); });
}

Tensor vectorNorm(const Tensor& x, double order, const Ints& axes, bool keepAxes) {
  requireFloat(x, "a norm");
  return withRule(
      normValues(x.detached(), order, axes, keepAxes), x, {x, axes, keepAxes},
      [x, order, axes](const Tensor& grad, const Tensor& y) { return normGradient(grad, x, y, order, axes); });
}

Tensor sumToShape(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (broadcastShapes(x.shape(), shape) != x.shape()) {
    fail("shape {} cannot be summed to {}", toString(x.shape()), toString(shape));
  }
  const int lead = x.rank() - static_cast<int>(shape.size());
  Ints axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] != (axis < lead ? 1 : shape[axis - lead])) axes.push_back(axis);
  }
  return reshape(axes.empty() ? x : sum(x, axes, true), shape);
}

}  // namespace hookscope::ops
