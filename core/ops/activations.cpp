#include "core/ops/activations.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/base/error.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/pointwise.h"

namespace hookscope::ops {
namespace {

constexpr double kGeluScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double normalCdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double normalDensity(double x) { return std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2; }
double geluGate(double x) { return logistic(kGeluScale * x * (1 + kGeluCubic * x * x)); }
double gatedSlope(double x, double gate, double logitSlope) { return gate + x * gate * (1 - gate) * logitSlope; }
double mishGate(double x) { return std::tanh(std::log1p(std::exp(x))); }

template <class T>
T hardGate(T x) {
  return std::min(std::max(x + 3, T{0}), T{6});
}

Tensor withShrinkGradient(const Tensor& result, const Tensor& x, double lambda) {
  return withGradientFrom(result, x, x, [lambda]<class T>(T g, T v) { return std::abs(v) <= T(lambda) ? 0 : g; });
}

}  // namespace

Tensor relu(const Tensor& x) {
  if (!isFloat(x.dtype())) return maximum(x, Tensor::integer(0));
  const Tensor y = mapReal(x, [](double v) { return v < 0 ? 0 : v; }, spans::relu);
  return withGradientFrom(y, x, y, [](auto g, auto v) { return v <= 0 ? 0 : g; });
}

Tensor leakyRelu(const Tensor& x, double slope) {
  const auto scaleBelowZero = [slope]<class T>(T scaled, T v) { return scaled * (v > 0 ? 1 : T(slope)); };
  return withGradientFrom(mapFloats(scaleBelowZero, x, x), x, x, scaleBelowZero);
}

Tensor prelu(const Tensor& x, const Tensor& slopes) {
  return x * where(compare(x, Comparison::Greater, Tensor::number(0)), Tensor::number(1), slopes);
}

Tensor gelu(const Tensor& x) {
  return differentiable(
      x, {[](double v) { return v * normalCdf(v); }, [](double v) { return normalCdf(v) + v * normalDensity(v); },
          spans::gelu, spans::geluSlope});
}

Tensor geluTanh(const Tensor& x) {
  const auto slope = [](double v) { return gatedSlope(v, geluGate(v), kGeluScale * (1 + 3 * kGeluCubic * v * v)); };
  return differentiable(x, {[](double v) { return v * geluGate(v); }, slope, spans::geluTanh, spans::geluTanhSlope});
}

Tensor silu(const Tensor& x) {
  return differentiable(x, {[](double v) { return v * logistic(v); },
                            [](double v) { return gatedSlope(v, logistic(v), 1); }, spans::silu, spans::siluSlope});
}

Tensor mish(const Tensor& x) {
  const auto slope = [](double v) {
    const double gate = mishGate(v);
    return gate + v * logistic(v) * (1 - gate * gate);
  };
  return differentiable(x, {[](double v) { return v * mishGate(v); }, slope});
}

Tensor elu(const Tensor& x, double alpha, double scale, double inputScale) {
  const auto value = [=]<class T>(T v) {
    return v <= 0 ? std::expm1(v * T(inputScale)) * T(alpha * scale) : v * T(scale);
  };
  return withGradientFrom(mapFloats(value, x), x, x, [=]<class T>(T g, T v) {
    return g * (v <= 0 ? std::exp(v * T(inputScale)) * T(inputScale * alpha * scale) : T(scale));
  });
}

Tensor softplus(const Tensor& x, double beta, double threshold) {
  const auto value = [=]<class T>(T v) { return v * beta > threshold ? v : std::log1p(std::exp(v * T(beta))) / beta; };
  return withGradientFrom(mapFloats(value, x), x, x,
                          [=](double g, double v) { return v * beta > threshold ? g : g * logistic(v * beta); });
}

Tensor logSigmoid(const Tensor& x) {
  return differentiable(x, {[](double v) { return std::min(v, 0.0) - std::log1p(std::exp(-std::abs(v))); },
                            [](double v) { return logistic(-v); }});
}

Tensor hardtanh(const Tensor& x, double low, double high) {
  const Tensor y = heldAs(clamp(x.detached(), Tensor::number(low), Tensor::number(high)), x.dtype());
  return withGradientFrom(y, x, x, [=]<class T>(T g, T v) { return v <= T(low) || v >= T(high) ? 0 : g; });
}

Tensor hardsigmoid(const Tensor& x) {
  return withGradientFrom(mapFloats([](auto v) { return hardGate(v) / 6; }, x), x, x,
                          [](auto g, auto v) { return std::abs(v) < 3 ? g / 6 : 0; });
}

Tensor hardswish(const Tensor& x) {
  return withGradientFrom(mapFloats([](auto v) { return v * hardGate(v) / 6; }, x), x, x,
                          [](auto g, auto v) { return v <= -3 ? 0 : (v < 3 ? g * (v / 3 + 0.5F) : g); });
}

Tensor hardshrink(const Tensor& x, double lambda) {
  return withShrinkGradient(mapFloats([=]<class T>(T v) { return std::abs(v) <= T(lambda) ? 0 : v; }, x), x, lambda);
}

Tensor softshrink(const Tensor& x, double lambda) {
  const auto value = [=]<class T>(T v) { return std::abs(v) <= T(lambda) ? 0 : v - std::copysign(T(lambda), v); };
  return withShrinkGradient(mapFloats(value, x), x, lambda);
}

Tensor threshold(const Tensor& x, double limit, double value) {
  return where(compare(x, Comparison::LessEqual, Tensor::number(limit)), heldAs(Tensor::number(value), x.dtype()), x);
}

Tensor glu(const Tensor& x, int64_t axis) {
  const int64_t size = x.size(axis);
  if (size % 2 != 0) fail("axis {} of shape {} cannot be halved", axis, toString(x.shape()));
  return narrow(x, axis, 0, size / 2) * sigmoid(narrow(x, axis, size / 2, size / 2));
}

}  // namespace hookscope::ops
