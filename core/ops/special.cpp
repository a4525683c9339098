#include "core/ops/special.h"

#include <cmath>
#include <numbers>

#include "core/ops/elementwise.h"
#include "core/ops/pointwise.h"

namespace hookscope::ops {
namespace {

using std::numbers::pi;

double inverseErf(double y) {
  const double size = std::abs(y);
  if (!(size < 1)) return size == 1 ? y * HUGE_VAL : NAN;
  // A start within a few percent, then Halley's steps, each of which triples the digits.
  double x = std::sqrt(-std::log1p(-size * size)) * 0.9;
  for (int step = 0; step < 6; ++step) {
    const double miss = size < 0.5 ? std::erf(x) - size : (1 - size) - std::erfc(x);
    const double newton = miss / (2 * std::numbers::inv_sqrtpi * std::exp(-x * x));
    x -= newton / (1 + x * newton);
  }
  return std::copysign(x, y);
}

/// Reflection and the recurrence carry x to where the asymptotic series holds.
double digammaOf(double x) {
  if (x == 0) return std::copysign(HUGE_VAL, -x);
  if (x < 0) return x == std::floor(x) ? NAN : digammaOf(1 - x) - pi / std::tan(pi * (x - std::floor(x)));
  if (x < 16) return digammaOf(x + 1) - 1 / x;
  const double s = 1 / (x * x);
  return std::log(x) - 0.5 / x - s * (1 / 12. - s * (1 / 120. - s * (1 / 252. - s * (1 / 240. - s / 132))));
}

double trigammaOf(double x) {
  if (x < 0) return std::pow(pi / std::sin(pi * x), 2) - trigammaOf(1 - x);
  if (x < 16) return trigammaOf(x + 1) + 1 / (x * x);
  const double s = 1 / (x * x);
  return (1 + 0.5 / x + s * (1 / 6. - s * (1 / 30. - s * (1 / 42. - s / 30)))) / x;
}

double sincOf(double x) { return x == 0 ? 1 : std::sin(pi * x) / (pi * x); }

using RealFunction2 = double (*)(double, double);

Tensor differentiable(const Tensor& a, const Tensor& b, RealFunction2 value, RealFunction2 slopeA,
                      RealFunction2 slopeB) {
  return recordGradient(mapFloats(value, a, b), {a, b}, [=](const Tensor& grad, const Needs& needs) {
    return Tensors{needs[0] ? grad * mapFloats(slopeA, a, b) : Tensor(),
                   needs[1] ? grad * mapFloats(slopeB, a, b) : Tensor()};
  });
}

}  // namespace

Tensor erfinv(const Tensor& x) {
  const auto slope = [](double v) { return std::exp(std::pow(inverseErf(v), 2)) / (2 * std::numbers::inv_sqrtpi); };
  return differentiable(x, {inverseErf, slope});
}

Tensor lgamma(const Tensor& x) {
  const auto value = [](double v) {
    int sign = 0;
    return lgamma_r(v, &sign);  // std::lgamma writes to a global.
  };
  return differentiable(x, {value, digammaOf});
}

Tensor digamma(const Tensor& x) { return differentiable(x, {digammaOf, trigammaOf}); }

Tensor logit(const Tensor& x) {
  return differentiable(x, {[](double v) { return std::log(v / (1 - v)); },
                            [](double v) { return v < 0 || v > 1 ? NAN : 1 / (v * (1 - v)); }});
}

Tensor sinc(const Tensor& x) {
  return differentiable(x, {sincOf, [](double v) { return v == 0 ? 0 : (std::cos(pi * v) - sincOf(v)) / v; }});
}

Tensor signBit(const Tensor& x) {
  return mapNumbers([](double v) { return std::signbit(v); }, x);
}

Tensor atan2(const Tensor& a, const Tensor& b) {
  return differentiable(
      a, b, ::atan2, [](double y, double x) { return x == 0 && y == 0 ? 0 : x / (x * x + y * y); },
      [](double y, double x) { return x == 0 && y == 0 ? 0 : -y / (x * x + y * y); });
}

Tensor hypot(const Tensor& a, const Tensor& b) {
  return differentiable(
      a, b, ::hypot, [](double x, double y) { return x / std::hypot(x, y); },
      [](double x, double y) { return y / std::hypot(x, y); });
}

Tensor logAddExp(const Tensor& a, const Tensor& b) {
  const auto value = [](double x, double y) {
    return std::isinf(x) && x == y ? x : std::fmax(x, y) + std::log1p(std::exp(-std::abs(x - y)));
  };
  return differentiable(
      a, b, value, [](double x, double y) { return 1 / (1 + std::exp(y - x)); },
      [](double x, double y) { return 1 / (1 + std::exp(x - y)); });
}

Tensor xlogy(const Tensor& a, const Tensor& b) {
  return differentiable(
      a, b, [](double x, double y) { return x == 0 && !std::isnan(y) ? 0 : x * std::log(y); },
      [](double x, double y) { return x == 0 && y <= 0 ? 0 : std::log(y); }, [](double x, double y) { return x / y; });
}

Tensor copySign(const Tensor& magnitude, const Tensor& sign) {
  return differentiable(
      magnitude, sign, ::copysign, [](double x, double y) { return x == 0 ? 0 : std::copysign(x, y) / x; },
      [](double, double) { return 0.0; });
}

Tensor lerp(const Tensor& from, const Tensor& to, const Tensor& weight) {
  // From the nearer end, so that a weight of 1 gives `to` exactly.
  const auto between = [](auto a, auto b, auto w) {
    return std::abs(w) < 0.5F ? a + w * (b - a) : b - (b - a) * (1 - w);
  };
  return recordGradient(
      mapFloats(between, from, to, weight), {from, to, weight}, [=](const Tensor& grad, const Needs& needs) {
        return Tensors{grad * (1.0 - weight), grad * weight, needs[2] ? grad * (to - from) : Tensor()};
      });
}

Tensor nanToNum(const Tensor& x, double nan, double positiveInfinity, double negativeInfinity) {
  if (!isFloat(x.dtype())) return x;
  const auto replaced = [=](double v) {
    return std::isfinite(v) ? v : (std::isnan(v) ? nan : (v > 0 ? positiveInfinity : negativeInfinity));
  };
  return withGradientFrom(mapFloats(replaced, x), x, x, [](auto g, auto v) { return g * (std::isfinite(v) ? 1 : 0); });
}

Tensor isClose(const Tensor& a, const Tensor& b, double relative, double absolute, bool nanEqualsNan) {
  const auto close = [=](double x, double y) {
    if (x == y || (nanEqualsNan && std::isnan(x) && std::isnan(y))) return true;
    return std::isfinite(x - y) && std::abs(x - y) <= absolute + relative * std::abs(y);
  };
  return mapNumbers(close, a, b);
}

}  // namespace hookscope::ops
