#include <array>
#include <optional>

#include "core/ops/elementwise.h"
#include "core/ops/pointwise.h"
#include "core/ops/straight_through.h"
#include "core/tensor/convert.h"

namespace hookscope::ops {
namespace {

int kindOf(DType dtype) { return isFloat(dtype) ? 2 : static_cast<int>(isInteger(dtype)); }

}  // namespace

DType resultType(const Tensors& operands) {
  // By precedence: tensors with axes, 0-d tensors, numbers.
  std::array<std::optional<DType>, 3> groups;
  for (const Tensor& operand : operands) {
    if (!operand.defined()) continue;
    std::optional<DType>& group = groups[operand.isNumber() ? 2 : static_cast<int>(operand.rank() == 0)];
    group = group ? promoteTypes(*group, operand.dtype()) : operand.dtype();
  }
  if ((groups[0] || groups[1]) && groups[2] == DType::Float64) groups[2] = DType::Float32;
  std::optional<DType> result;
  for (const std::optional<DType>& group : groups) {
    if (group && (!result || kindOf(*group) > kindOf(*result))) result = group;
  }
  return result.value_or(DType::Float32);
}

Tensor cast(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x.asNumber(false) : withGradientOf(x, convert(x, dtype).asNumber(false));
}

Tensor castUnrounded(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype || !isLowPrecision(dtype)) return cast(x, dtype);
  return withGradientOf(x, heldAs(x, dtype).asNumber(false));
}

}  // namespace hookscope::ops
