#include "core/ops/unary.h"

#include <cmath>
#include <numbers>

#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/pointwise.h"

namespace hookscope::ops {
namespace {

Tensor withZeroGradient(const Tensor& result, const Tensor& x) {
  return recordGradient(result, {x}, [](const Tensor& grad, const Needs&) { return Tensors{zerosLike(grad)}; });
}

Tensor toWhole(const Tensor& x, RealFunction f) { return isFloat(x.dtype()) ? withZeroGradient(mapReal(x, f), x) : x; }

double erfSlope(double x) { return 2 * std::numbers::inv_sqrtpi * std::exp(-x * x); }

}  // namespace

Tensor neg(const Tensor& x) {
  return recordGradient(mapNumbers([](auto v) { return -wrapping(v); }, x), {x},
                        [](const Tensor& grad, const Needs&) { return Tensors{-grad}; });
}

Tensor abs(const Tensor& x) {
  const auto magnitude = []<class T>(T v) {
    if constexpr (std::is_integral_v<T>) {
      return v < 0 ? -wrapping(v) : wrapping(v);
    } else {
      return std::abs(v);
    }
  };
  return recordGradient(mapNumbers(magnitude, x), {x},
                        [x](const Tensor& grad, const Needs&) { return Tensors{grad * sign(x)}; });
}

Tensor sign(const Tensor& x) {
  return withZeroGradient(mapNumbers([](auto v) { return (v > 0) - (v < 0); }, x), x);
}

Tensor floor(const Tensor& x) { return toWhole(x, ::floor); }
Tensor ceil(const Tensor& x) { return toWhole(x, ::ceil); }
Tensor trunc(const Tensor& x) { return toWhole(x, ::trunc); }
Tensor round(const Tensor& x) { return toWhole(x, ::nearbyint); }

Tensor exp(const Tensor& x) {
  const Tensor y = mapReal(x, ::exp, spans::exp);
  return recordGradient(y, {x}, [y](const Tensor& grad, const Needs&) { return Tensors{grad * y}; });
}

Tensor log(const Tensor& x) {
  return recordGradient(mapFloats([](auto v) { return std::log(v); }, x), {x},
                        [x](const Tensor& grad, const Needs&) { return Tensors{grad / x}; });
}

Tensor sqrt(const Tensor& x) {
  const Tensor y = mapFloats([](auto v) { return std::sqrt(v); }, x);
  return withGradientFrom(y, x, y, [](auto g, auto v) { return g / (2 * v); });
}

Tensor rsqrt(const Tensor& x) {
  const Tensor y = mapFloats([](auto v) { return 1 / std::sqrt(v); }, x);
  return withGradientFrom(y, x, y, [](auto g, auto v) { return -g / 2 * (v * v * v); });
}

Tensor reciprocal(const Tensor& x) {
  const Tensor y = mapFloats([](auto v) { return 1 / v; }, x);
  return withGradientFrom(y, x, y, [](auto g, auto v) { return -g * (v * v); });
}

Tensor tanh(const Tensor& x) {
  const Tensor y = mapReal(x, ::tanh, spans::tanh);
  return withGradientFrom(y, x, y, [](auto g, auto v) { return g * (1 - v * v); });
}

Tensor sigmoid(const Tensor& x) {
  const Tensor y = mapReal(x, [](double v) { return 1 / (1 + std::exp(-v)); }, spans::sigmoid);
  return withGradientFrom(y, x, y, [](auto g, auto v) { return g * (1 - v) * v; });
}

Tensor erf(const Tensor& x) { return differentiable(x, {::erf, erfSlope, spans::erf}); }

Tensor erfc(const Tensor& x) {
  return differentiable(x, {::erfc, [](double v) { return -erfSlope(v); }});
}

Tensor exp2(const Tensor& x) {
  return differentiable(x, {::exp2, [](double v) { return std::exp2(v) * std::numbers::ln2; }});
}

Tensor expm1(const Tensor& x) {
  return differentiable(x, {::expm1, [](double v) { return std::exp(v); }});
}

Tensor log2(const Tensor& x) {
  return differentiable(x, {::log2, [](double v) { return std::numbers::log2e / v; }});
}

Tensor log10(const Tensor& x) {
  return differentiable(x, {::log10, [](double v) { return std::numbers::log10e / v; }});
}

Tensor log1p(const Tensor& x) {
  return differentiable(x, {::log1p, [](double v) { return 1 / (1 + v); }});
}

Tensor sin(const Tensor& x) {
  return differentiable(x, {::sin, [](double v) { return std::cos(v); }});
}

Tensor cos(const Tensor& x) {
  return differentiable(x, {::cos, [](double v) { return -std::sin(v); }});
}

Tensor tan(const Tensor& x) {
  return differentiable(x, {::tan, [](double v) { return 1 + std::tan(v) * std::tan(v); }});
}

Tensor asin(const Tensor& x) {
  return differentiable(x, {::asin, [](double v) { return 1 / std::sqrt(1 - v * v); }});
}

Tensor acos(const Tensor& x) {
  return differentiable(x, {::acos, [](double v) { return -1 / std::sqrt(1 - v * v); }});
}

Tensor atan(const Tensor& x) {
  return differentiable(x, {::atan, [](double v) { return 1 / (1 + v * v); }});
}

Tensor sinh(const Tensor& x) {
  return differentiable(x, {::sinh, [](double v) { return std::cosh(v); }});
}

Tensor cosh(const Tensor& x) {
  return differentiable(x, {::cosh, [](double v) { return std::sinh(v); }});
}

Tensor asinh(const Tensor& x) {
  return differentiable(x, {::asinh, [](double v) { return 1 / std::sqrt(v * v + 1); }});
}

Tensor acosh(const Tensor& x) {
  return differentiable(x, {::acosh, [](double v) { return 1 / std::sqrt(v * v - 1); }});
}

Tensor atanh(const Tensor& x) {
  return differentiable(x, {::atanh, [](double v) { return 1 / (1 - v * v); }});
}

}  // namespace hookscope::ops
