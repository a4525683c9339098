#include <cmath>

#include "core/base/error.h"
#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/pointwise.h"
#include "core/ops/unary.h"

namespace hookscope::ops {
namespace {

/// `kept`, if the gradient of `input` can be asked for: the tape holds what a rule captures.
Tensor keptFor(const Tensor& input, const Tensor& kept) { return input.slot() != 0 ? kept : Tensor(); }

void checkDivisor(int64_t divisor) {
  if (divisor == 0) fail("an integer is divided by zero");
}

template <class T>
T truncQuotient(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    checkDivisor(y);
    return y == -1 ? static_cast<T>(-wrapping(x)) : x / y;
  } else {
    return std::trunc(x / y);
  }
}

template <class T>
T truncRemainder(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    checkDivisor(y);
    return y == -1 ? 0 : x % y;
  } else {
    return std::fmod(x, y);
  }
}

template <class T>
bool hasWrongSign(T rest, T divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0);
}

template <class T>
T floorQuotient(T x, T y) {
  const T rest = truncRemainder(x, y);
  const T correction = hasWrongSign(rest, y) ? 1 : 0;
  if constexpr (std::is_integral_v<T>) {
    return truncQuotient(x, y) - correction;
  } else {
    // floor(x / y) would be one too large where the division rounds up to an integer.
    if (y == 0) return x / y;
    const T quotient = std::round((x - rest) / y - correction);
    return quotient == 0 ? std::copysign(T{0}, x / y) : quotient;
  }
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    uint64_t result = 1;
    uint64_t square = wrapping(base);
    for (uint64_t bits = wrapping(exponent); bits != 0; bits >>= 1, square *= square) {
      if ((bits & 1) != 0) result *= square;
    }
    return static_cast<T>(result);
  } else {
    return std::pow(base, exponent);
  }
}

/// The exponents that PyTorch, too, computes without pow(). Undefined for any other.
Tensor commonPower(const Tensor& x, double exponent) {
  if (exponent == 1) return x.detached();
  if (exponent == 2) return mapFloats([](auto v) { return v * v; }, x);
  if (exponent == 3) return mapFloats([](auto v) { return v * v * v; }, x);
  if (exponent == -1) return reciprocal(x.detached());
  if (exponent == -2) return mapFloats([](auto v) { return 1 / (v * v); }, x);
  if (exponent == 0.5) return sqrt(x.detached());
  if (exponent == -0.5) return rsqrt(x.detached());
  return {};
}

Tensor powerBaseGradient(const Tensor& grad, const Tensor& a, const Tensor& b) {
  if (b.isNumber() && b.item() != 0) return grad * (pow(a, b - 1.0) * b);
  return mapFloats([](auto g, auto x, auto y) { return y == 0 ? 0 : g * (y * std::pow(x, y - 1)); }, grad, a, b);
}

Tensor withZeroGradient(const Tensor& result, const Tensor& a, const Tensor& b) {
  return recordGradient(result, {a, b}, [](const Tensor& grad, const Needs&) { return Tensors(2, zerosLike(grad)); });
}

using Binary = Tensor (*)(const Tensor&, const Tensor&);

Tensor withRemainderGradient(const Tensor& result, const Tensor& a, const Tensor& b, Binary quotient) {
  return recordGradient(result, {a, b}, [a = keptFor(b, a), b, quotient](const Tensor& grad, const Needs& needs) {
    return Tensors{grad, needs[1] ? -grad * quotient(a, b) : Tensor()};
  });
}

/// What maximum(own, other) hands to `own`, and minimum(own, other) to `other`. Ties share.
Tensor shareOfLarger(const Tensor& grad, const Tensor& own, const Tensor& other) {
  return mapFloats([](auto g, auto x, auto y) { return x < y ? 0 : (x == y ? g / 2 : g); }, grad, own, other);
}

constexpr auto kLarger = [](auto x, auto y) { return x < y || isNanValue(y) ? y : x; };
constexpr auto kSmaller = [](auto x, auto y) { return y < x || isNanValue(y) ? y : x; };

Tensors clampGradients(const Tensor& grad, const Needs& needs, const Tensor& x, Tensor low, Tensor high) {
  const bool hasBoth = low.defined() && high.defined();
  if (!low.defined()) low = Tensor::number(-HUGE_VAL);
  if (!high.defined()) high = Tensor::number(HUGE_VAL);
  const auto gated = [&](const auto& passes) {
    return mapFloats([&passes](auto g, auto v, auto lo, auto hi) { return passes(v, lo, hi) ? g : 0; }, grad, x, low,
                     high);
  };
  Tensors gradients(3);
  if (needs[0]) gradients[0] = gated([](auto v, auto lo, auto hi) { return v >= lo && v <= hi; });
  if (needs[1]) gradients[1] = gated([&](auto v, auto lo, auto hi) { return v < lo && (!hasBoth || lo < hi); });
  if (needs[2]) gradients[2] = gated([](auto v, auto lo, auto hi) { return v > hi || hi < lo; });
  return gradients;
}

}  // namespace

Tensor add(const Tensor& a, const Tensor& b) {
  return recordGradient(mapNumbers([](auto x, auto y) { return wrapping(x) + wrapping(y); }, a, b), {a, b},
                        [](const Tensor& grad, const Needs&) { return Tensors{grad, grad}; });
}

Tensor sub(const Tensor& a, const Tensor& b) {
  return recordGradient(
      mapNumbers([](auto x, auto y) { return wrapping(x) - wrapping(y); }, a, b), {a, b},
      [](const Tensor& grad, const Needs& needs) { return Tensors{grad, needs[1] ? -grad : Tensor()}; });
}

Tensor mul(const Tensor& a, const Tensor& b) {
  return recordGradient(mapNumbers([](auto x, auto y) { return wrapping(x) * wrapping(y); }, a, b), {a, b},
                        [left = keptFor(b, a), right = keptFor(a, b)](const Tensor& grad, const Needs& needs) {
                          return Tensors{needs[0] ? grad * right : Tensor(), needs[1] ? grad * left : Tensor()};
                        });
}

Tensor div(const Tensor& a, const Tensor& b) {
  const Tensor result = mapFloats([](auto x, auto y) { return x / y; }, a, b);
  return recordGradient(result, {a, b}, [quotient = keptFor(b, result), b](const Tensor& grad, const Needs& needs) {
    const auto ofDivisor = [](auto g, auto q, auto y) { return -g * (q / y); };
    return Tensors{needs[0] ? grad / b : Tensor(), needs[1] ? mapFloats(ofDivisor, grad, quotient, b) : Tensor()};
  });
}

Tensor floorDivide(const Tensor& a, const Tensor& b) {
  return withZeroGradient(mapNumbers([](auto x, auto y) { return floorQuotient(x, y); }, a, b), a, b);
}

Tensor truncDivide(const Tensor& a, const Tensor& b) {
  return withZeroGradient(mapNumbers([](auto x, auto y) { return truncQuotient(x, y); }, a, b), a, b);
}

Tensor remainder(const Tensor& a, const Tensor& b) {
  const auto floorRemainder = [](auto x, auto y) {
    const auto rest = truncRemainder(x, y);
    return hasWrongSign(rest, y) ? rest + y : rest;
  };
  return withRemainderGradient(mapNumbers(floorRemainder, a, b), a, b, floorDivide);
}

Tensor fmod(const Tensor& a, const Tensor& b) {
  return withRemainderGradient(mapNumbers([](auto x, auto y) { return truncRemainder(x, y); }, a, b), a, b,
                               truncDivide);
}

Tensor pow(const Tensor& a, const Tensor& b) {
  if (b.isNumber() && !isFloat(resultType({a, b})) && b.item() < 0) {
    if (a.isNumber()) return pow(a, Tensor::number(b.item()));
    fail("integers cannot be raised to the negative power {}", b.item());
  }
  Tensor result = b.isNumber() && isFloat(a.dtype()) ? commonPower(a, b.item()) : Tensor();
  if (!result.defined()) result = mapNumbers([](auto x, auto y) { return power(x, y); }, a, b);
  return recordGradient(result, {a, b}, [a, b, result = keptFor(b, result)](const Tensor& grad, const Needs& needs) {
    const auto ofExponent = [](auto g, auto x, auto y, auto z) { return g * (x == 0 && y >= 0 ? 0 : z * std::log(x)); };
    return Tensors{needs[0] ? powerBaseGradient(grad, a, b) : Tensor(),
                   needs[1] ? mapFloats(ofExponent, grad, a, b, result) : Tensor()};
  });
}

Tensor maximum(const Tensor& a, const Tensor& b) {
  return recordGradient(mapNumbers(kLarger, a, b), {a, b}, [a, b](const Tensor& grad, const Needs& needs) {
    return Tensors{needs[0] ? shareOfLarger(grad, a, b) : Tensor(), needs[1] ? shareOfLarger(grad, b, a) : Tensor()};
  });
}

Tensor minimum(const Tensor& a, const Tensor& b) {
  return recordGradient(mapNumbers(kSmaller, a, b), {a, b}, [a, b](const Tensor& grad, const Needs& needs) {
    return Tensors{needs[0] ? shareOfLarger(grad, b, a) : Tensor(), needs[1] ? shareOfLarger(grad, a, b) : Tensor()};
  });
}

Tensor clamp(const Tensor& x, const Tensor& low, const Tensor& high) {
  if (!low.defined() && !high.defined()) fail("clamp needs a lower or an upper bound");
  Tensor result;
  if (low.defined() && high.defined()) {
    result = mapNumbers([](auto v, auto lo, auto hi) { return kSmaller(kLarger(v, lo), hi); }, x, low, high);
  } else {
    result = low.defined() ? mapNumbers(kLarger, x, low) : mapNumbers(kSmaller, x, high);
  }
  return recordGradient(result, {x, low, high}, [x, low, high](const Tensor& grad, const Needs& needs) {
    return clampGradients(grad, needs, x, low, high);
  });
}

}  // namespace hookscope::ops
