#pragma once

#include <type_traits>

#include "core/ops/autograd.h"
#include "core/ops/vector_math.h"
#include "core/tensor/map.h"

/// What element-wise kernels are written with. The `map` functions record no gradient.
namespace hookscope::ops {

/// The operands in one dtype, which is also that of their result.
struct Promoted {
  DType dtype;
  Tensors operands;
  bool allNumbers;

  explicit Promoted(const Tensors& inputs);
  /// Booleans and integers become float32, or float64 if all are numbers.
  static Promoted toFloat(const Tensors& inputs);
  /// Booleans are held as integers, to spare a kernel; finish() turns the result back.
  static Promoted toArithmetic(const Tensors& inputs);

  DType heldDType() const { return operands.front().dtype(); }
  Tensor finish(const Tensor& result) const;

 private:
  Promoted(const Tensors& inputs, DType result, DType held);
};

/// `x` as `dtype` holds it, without rounding to 16 bits.
Tensor heldAs(const Tensor& x, DType dtype);
/// Fails unless `x` is a float tensor.
void requireFloat(const Tensor& x, const char* what);

template <class T, class>
using Each = T;

/// `f` over floats or doubles.
template <class F, class... Inputs>
Tensor mapFloats(const F& f, const Inputs&... inputs) {
  const Promoted in = Promoted::toFloat({inputs...});
  if (in.dtype == DType::Float64)
    return in.finish(mapElements<double, Each<double, Inputs>...>(in.dtype, in.operands, f));
  return in.finish(mapElements<float, Each<float, Inputs>...>(in.dtype, in.operands, f));
}

/// `f` over integers, floats or doubles. If it returns `bool`, so does the result.
template <class F, class... Inputs>
Tensor mapNumbers(const F& f, const Inputs&... inputs) {
  const Promoted in = Promoted::toArithmetic({inputs...});
  const auto run = [&]<class T>(T) {
    if constexpr (std::is_same_v<std::invoke_result_t<F, Each<T, Inputs>...>, bool>) {
      return mapElements<uint8_t, Each<T, Inputs>...>(DType::Bool, in.operands, f).asNumber(in.allNumbers);
    } else {
      return in.finish(mapElements<T, Each<T, Inputs>...>(in.heldDType(), in.operands, f));
    }
  };
  if (!isFloat(in.dtype)) return run(int64_t{});
  return in.dtype == DType::Float64 ? run(double{}) : run(float{});
}

using RealFunction = double (*)(double);

/// A function of one float, computed in double unless a `fast` form for float32 is given.
Tensor mapReal(const Tensor& x, RealFunction f, spans::Function fast = nullptr);

/// A function of one float and its derivative, each with an optional fast form for float32.
struct Curve {
  RealFunction value;
  RealFunction slope;
  spans::Function fastValue = nullptr;
  spans::Function fastSlope = nullptr;
};
/// The curve at `x`, with its gradient recorded.
Tensor differentiable(const Tensor& x, const Curve& curve);

/// Records that the gradient of `x` is `rule(grad, saved)`, element by element.
template <class Rule>
Tensor withGradientFrom(const Tensor& result, const Tensor& x, const Tensor& saved, const Rule& rule) {
  return recordGradient(
      result, {x}, [saved, rule](const Tensor& grad, const Needs&) { return Tensors{mapFloats(rule, grad, saved)}; });
}

/// Integers wrap in PyTorch, where C++ leaves signed overflow undefined.
template <class T>
auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(value);
  } else {
    return value;
  }
}

template <class T>
bool isNanValue(T value) {
  return value != value;  // NOLINT(misc-redundant-expression): unlike std::isnan, free for integers.
}

}  // namespace hookscope::ops
