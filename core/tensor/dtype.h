#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace hookscope {

enum class DType : uint8_t {
  Bool,
  UInt8,
  Int8,
  UInt16,
  Int16,
  UInt32,
  Int32,
  UInt64,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

/// How a dtype is held in memory: `uint8_t` (0 or 1), `int64_t` for every integer, `float` for float32 and
/// the 16-bit floats, and `double`. Kernels are written for these four alone.
enum class Element : uint8_t { Bool, Int, Float, Double };

constexpr bool isFloat(DType dtype) { return dtype >= DType::Float16; }
constexpr bool isLowPrecision(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
constexpr bool isInteger(DType dtype) { return dtype != DType::Bool && !isFloat(dtype); }
bool isUnsigned(DType dtype);
constexpr Element elementOf(DType dtype) {
  if (dtype == DType::Bool) return Element::Bool;
  if (dtype == DType::Float64) return Element::Double;
  return isFloat(dtype) ? Element::Float : Element::Int;
}
constexpr int bytesInMemory(DType dtype) {
  const Element element = elementOf(dtype);
  if (element == Element::Bool) return 1;
  return element == Element::Float ? 4 : 8;
}
int bytesInFile(DType dtype);

std::string_view nameOf(DType dtype);
/// Any letter case, and the usual short forms: `fp16`, `half`, `bf16`, `long`.
std::optional<DType> parseDType(std::string_view name);
/// PyTorch's `promote_types`.
DType promoteTypes(DType a, DType b);

struct FloatLimits {
  double largest;
  double smallestNormal;
  double smallestSubnormal;
  double epsilon;
};
FloatLimits limitsOf(DType floatType);

/// Calls `visitor(T{})` with the C++ type that holds `dtype`.
template <class Visitor>
decltype(auto) visitElement(DType dtype, Visitor&& visitor) {
  switch (elementOf(dtype)) {
    case Element::Bool:
      return visitor(uint8_t{});
    case Element::Int:
      return visitor(int64_t{});
    case Element::Float:
      return visitor(float{});
    default:
      return visitor(double{});
  }
}

}  // namespace hookscope
