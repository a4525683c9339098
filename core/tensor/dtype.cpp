#include "core/tensor/dtype.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/base/text.h"

namespace hookscope {
namespace {

struct Facts {
  std::string_view name;
  int bytes;
  std::array<std::string_view, 3> otherNames;
};

constexpr std::array<Facts, 13> kFacts{{
    {"bool", 1, {}},
    {"uint8", 1, {}},
    {"int8", 1, {}},
    {"uint16", 2, {}},
    {"int16", 2, {"short"}},
    {"uint32", 4, {}},
    {"int32", 4, {"int"}},
    {"uint64", 8, {}},
    {"int64", 8, {"long"}},
    {"float16", 2, {"fp16", "f16", "half"}},
    {"bfloat16", 2, {"bf16"}},
    {"float32", 4, {"fp32", "f32", "float"}},
    {"float64", 8, {"fp64", "f64", "double"}},
}};

template <class T>
FloatLimits nativeLimits() {
  using Limits = std::numeric_limits<T>;
  return {Limits::max(), Limits::min(), Limits::denorm_min(), Limits::epsilon()};
}

}  // namespace

bool isUnsigned(DType dtype) { return nameOf(dtype).front() == 'u'; }

int bytesInFile(DType dtype) { return kFacts[static_cast<size_t>(dtype)].bytes; }

std::string_view nameOf(DType dtype) { return kFacts[static_cast<size_t>(dtype)].name; }

std::optional<DType> parseDType(std::string_view name) {
  const std::string lower = lowerCase(name);
  for (size_t i = 0; i < kFacts.size() && !lower.empty(); ++i) {
    if (kFacts[i].name == lower || std::ranges::count(kFacts[i].otherNames, lower) > 0) return static_cast<DType>(i);
  }
  return std::nullopt;
}

DType promoteTypes(DType a, DType b) {
  if (a == b) return a;
  const DType wider = std::max(a, b);
  const DType narrower = std::min(a, b);
  if (isLowPrecision(narrower) && isLowPrecision(wider)) return DType::Float32;
  if (isInteger(narrower) && isInteger(wider) && isUnsigned(narrower) != isUnsigned(wider)) {
    const int unsignedBytes = bytesInFile(isUnsigned(wider) ? wider : narrower);
    if (unsignedBytes < bytesInFile(wider)) return wider;
    if (unsignedBytes == 1) return DType::Int16;
    return unsignedBytes == 2 ? DType::Int32 : DType::Int64;
  }
  return wider;
}

FloatLimits limitsOf(DType floatType) {
  switch (floatType) {
    case DType::Float16:
      return {65504.0, 0x1p-14, 0x1p-24, 0x1p-10};
    case DType::BFloat16:
      return {0x1.fep127, 0x1p-126, 0x1p-133, 0x1p-7};
    case DType::Float64:
      return nativeLimits<double>();
    default:
      return nativeLimits<float>();
  }
}

}  // namespace hookscope
