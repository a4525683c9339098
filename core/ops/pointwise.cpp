#include "core/ops/pointwise.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/ops/elementwise.h"
#include "core/tensor/convert.h"

namespace hookscope::ops {
namespace {

bool areNumbers(const Tensors& inputs) { return std::ranges::all_of(inputs, &Tensor::isNumber); }

Tensor timesSlope(const Tensor& grad, const Tensor& x, RealFunction slope, spans::Function fast) {
  const Promoted in = Promoted::toFloat({x, grad});
  if (fast == nullptr || in.dtype == DType::Float64) {
    return mapFloats([slope](double value, double g) { return g * slope(value); }, x, grad);
  }
  return mapSpans(in.dtype, in.operands, [fast](void* out, const void* const* values, int64_t length) {
    auto* results = static_cast<float*>(out);
    fast(static_cast<const float*>(values[0]), results, length);
    const auto* grads = static_cast<const float*>(values[1]);
    for (int64_t i = 0; i < length; ++i) results[i] *= grads[i];
  });
}

}  // namespace

Promoted::Promoted(const Tensors& inputs, DType result, DType held) : dtype(result), allNumbers(areNumbers(inputs)) {
  operands.reserve(inputs.size());
  for (const Tensor& input : inputs) operands.push_back(heldAs(input, held));
}

Promoted::Promoted(const Tensors& inputs) : Promoted(inputs, resultType(inputs), resultType(inputs)) {}

Promoted Promoted::toFloat(const Tensors& inputs) {
  DType dtype = resultType(inputs);
  if (!isFloat(dtype)) dtype = areNumbers(inputs) ? DType::Float64 : DType::Float32;
  return {inputs, dtype, dtype};
}

Promoted Promoted::toArithmetic(const Tensors& inputs) {
  const DType dtype = resultType(inputs);
  return {inputs, dtype, dtype == DType::Bool ? DType::Int64 : dtype};
}

Tensor Promoted::finish(const Tensor& result) const { return heldAs(result, dtype).asNumber(allNumbers); }

Tensor heldAs(const Tensor& x, DType dtype) {
  if (elementOf(x.dtype()) == elementOf(dtype)) return x.labelled(dtype).detached();
  return convert(x, isLowPrecision(dtype) ? DType::Float32 : dtype).labelled(dtype);
}

void requireFloat(const Tensor& x, const char* what) {
  if (!isFloat(x.dtype())) fail("{} needs a float tensor, not {} {}", what, nameOf(x.dtype()), toString(x.shape()));
}

Tensor mapReal(const Tensor& x, RealFunction f, spans::Function fast) {
  const Promoted in = Promoted::toFloat({x});
  if (fast == nullptr || in.dtype == DType::Float64) return mapFloats(f, x);
  return mapSpans(in.dtype, in.operands, [fast](void* out, const void* const* values, int64_t length) {
    fast(static_cast<const float*>(values[0]), static_cast<float*>(out), length);
  });
}

Tensor differentiable(const Tensor& x, const Curve& curve) {
  return recordGradient(mapReal(x, curve.value, curve.fastValue), {x}, [x, curve](const Tensor& grad, const Needs&) {
    return Tensors{timesSlope(grad, x, curve.slope, curve.fastSlope)};
  });
}

}  // namespace hookscope::ops
