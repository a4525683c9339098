#include "core/inputs/conversion.h"

#include <cmath>

#include "core/base/error.h"
#include "core/tensor/convert.h"

namespace hookscope {
namespace {

/// Holds every int64, uint64 and double exactly.
using Exact = long double;

Exact exactlyAt(const Tensor& tensor, int64_t position) {
  if (isFloat(tensor.dtype())) return tensor.at(position);
  const int64_t bits = tensor.integerAt(position);
  return tensor.dtype() == DType::UInt64 ? static_cast<Exact>(static_cast<uint64_t>(bits)) : static_cast<Exact>(bits);
}

std::string describeElement(const Tensor& tensor, int64_t position) {
  const std::string value = isFloat(tensor.dtype()) ? fmt::format("{}", tensor.at(position))
                                                    : fmt::format("{:.0f}", exactlyAt(tensor, position));
  Ints index(tensor.rank());
  for (int axis = tensor.rank(); axis-- > 0; position /= tensor.size(axis)) index[axis] = position % tensor.size(axis);
  return index.empty() ? value : fmt::format("{} at {}", value, toString(index));
}

void checkWholeNumbers(const Tensor& given, DType dtype) {
  const int bits = dtype == DType::Bool ? 1 : 8 * bytesInFile(dtype);
  const Exact least = nameOf(dtype).starts_with('i') ? -std::ldexp(Exact{1}, bits - 1) : 0;
  const Exact most = least + (std::ldexp(Exact{1}, bits) - 1);
  for (int64_t position = 0; position < given.count(); ++position) {
    const Exact value = exactlyAt(given, position);
    if (value != std::trunc(value)) {
      fail("the model takes {}, but {} is not a whole number", nameOf(dtype), describeElement(given, position));
    }
    if (value < least || value > most) {
      fail("the model takes {}, but {} is outside {:.0f} to {:.0f}", nameOf(dtype), describeElement(given, position),
           least, most);
    }
  }
}

}  // namespace

Tensor convertInput(const Tensor& given, const Value& input) {
  const DType usual = given.dtype() == DType::Float64 && !input.isNumber ? DType::Float32 : given.dtype();
  const DType dtype = input.dtype.value_or(usual);
  if (dtype == given.dtype()) return given;
  if (!isFloat(dtype)) checkWholeNumbers(given, dtype);
  Tensor converted = convert(given, dtype);
  for (int64_t position = 0; isFloat(dtype) && position < given.count(); ++position) {
    if (std::isinf(converted.at(position)) && std::isfinite(given.at(position))) {
      fail("the model takes {}, but {} is beyond its largest value, {:g}", nameOf(dtype),
           describeElement(given, position), limitsOf(dtype).largest);
    }
  }
  return converted;
}

}  // namespace hookscope
