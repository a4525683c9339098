#include <cmath>
#include <functional>

#include "core/base/error.h"
#include "core/ops/autograd.h"
#include "core/ops/elementwise.h"
#include "core/ops/pointwise.h"
#include "core/tensor/convert.h"

namespace hookscope::ops {
namespace {

template <class F>
Tensor mapBits(const F& f, const Tensor& a, const Tensor& b) {
  const Promoted in({a, b});
  if (isFloat(in.dtype)) fail("bitwise ops need integers or booleans, not {}", nameOf(in.dtype));
  if (in.dtype == DType::Bool) return in.finish(mapElements<uint8_t, uint8_t, uint8_t>(in.dtype, in.operands, f));
  return in.finish(mapElements<int64_t, int64_t, int64_t>(in.dtype, in.operands, f));
}

}  // namespace

Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b) {
  const Tensor mask = convert(condition, DType::Bool);
  const bool isNumber = condition.isNumber() && a.isNumber() && b.isNumber();
  DType dtype = resultType({a, b});
  if (a.isNumber() && b.isNumber() && !isNumber && isFloat(dtype)) dtype = DType::Float32;
  const Tensor result = visitElement(dtype, [&]<class T>(T) {
    return mapElements<T, T, T, uint8_t>(dtype, {heldAs(a, dtype), heldAs(b, dtype), mask},
                                         [](T x, T y, uint8_t first) { return first != 0 ? x : y; });
  });
  return recordGradient(result.asNumber(isNumber), {a, b}, [mask](const Tensor& grad, const Needs& needs) {
    const Tensor zero = Tensor::number(0);
    return Tensors{needs[0] ? where(mask, grad, zero) : Tensor(), needs[1] ? where(mask, zero, grad) : Tensor()};
  });
}

Tensor compare(const Tensor& a, Comparison comparison, const Tensor& b) {
  // PyTorch compares in the common dtype, so a float16 0.1 equals the number 0.1.
  const DType dtype = resultType({a, b});
  const auto common = [&](const Tensor& x) {
    return isLowPrecision(dtype) && x.dtype() != dtype ? convert(x, dtype) : x;
  };
  const Tensor left = common(a);
  const Tensor right = common(b);
  switch (comparison) {
    case Comparison::Equal:
      return mapNumbers(std::equal_to(), left, right);
    case Comparison::NotEqual:
      return mapNumbers(std::not_equal_to(), left, right);
    case Comparison::Less:
      return mapNumbers(std::less(), left, right);
    case Comparison::LessEqual:
      return mapNumbers(std::less_equal(), left, right);
    case Comparison::Greater:
      return mapNumbers(std::less(), right, left);
    default:
      return mapNumbers(std::less_equal(), right, left);
  }
}

Tensor bitwiseAnd(const Tensor& a, const Tensor& b) { return mapBits(std::bit_and(), a, b); }
Tensor bitwiseOr(const Tensor& a, const Tensor& b) { return mapBits(std::bit_or(), a, b); }
Tensor bitwiseXor(const Tensor& a, const Tensor& b) { return mapBits(std::bit_xor(), a, b); }

Tensor bitwiseNot(const Tensor& x) {
  return bitwiseXor(x, x.dtype() == DType::Bool ? Tensor::boolean(true) : Tensor::integer(-1));
}

Tensor shiftLeft(const Tensor& a, const Tensor& b) {
  return mapBits([](int64_t x, int64_t by) { return wrapping(by) < 64 ? wrapping(x) << by : 0; }, a, b);
}

Tensor shiftRight(const Tensor& a, const Tensor& b) {
  return mapBits([](int64_t x, int64_t by) { return x >> (wrapping(by) < 64 ? by : 63); }, a, b);
}

Tensor logicalNot(const Tensor& x) { return bitwiseNot(convert(x, DType::Bool).asNumber(x.isNumber())); }

Tensor isNan(const Tensor& x) {
  return mapNumbers([](auto v) { return isNanValue(v); }, x);
}

Tensor isInf(const Tensor& x) {
  return mapNumbers([](auto v) { return std::isinf(v); }, x);
}

Tensor isFinite(const Tensor& x) {
  return mapNumbers([](auto v) { return std::isfinite(v); }, x);
}

}  // namespace hookscope::ops
