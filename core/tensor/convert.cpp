#include "core/tensor/convert.h"

#include <atomic>
#include <bit>
#include <cmath>
#include <limits>

#include "core/base/threads.h"
#include "core/tensor/loop.h"
#include "core/tensor/map.h"
#include "core/tensor/rounding.h"

namespace hookscope {
namespace {

/// A CastLoss that several threads add to.
struct SharedLoss {
  std::atomic<int64_t> overflowed{0};
  std::atomic<int64_t> flushed{0};

  void add(const CastLoss& loss) {
    if (!loss.any()) return;
    overflowed += loss.overflowed;
    flushed += loss.flushed;
  }
  CastLoss times(int64_t repeats) const { return {overflowed * repeats, flushed * repeats}; }
};

bool keepsEveryValue(DType from, DType to) {
  if (elementOf(from) != elementOf(to) || isLowPrecision(to)) return false;
  if (!isInteger(to) || from == to || bytesInFile(to) == 8) return true;
  return bytesInFile(to) > bytesInFile(from) && (isUnsigned(from) || !isUnsigned(to));
}

/// Keeps the low bits that an integer dtype has.
class Wrap {
 public:
  explicit Wrap(DType dtype)
      : mask_(~uint64_t{0} >> (64 - 8 * bytesInFile(dtype))), sign_(isUnsigned(dtype) ? 0 : mask_ / 2 + 1) {}
  int64_t operator()(int64_t value) const {
    return static_cast<int64_t>(((static_cast<uint64_t>(value) & mask_) ^ sign_) - sign_);
  }

 private:
  uint64_t mask_;
  uint64_t sign_;
};

template <class From>
Tensor toInteger(const Tensor& tensor, DType dtype) {
  const Wrap wrap(dtype);
  if constexpr (std::is_floating_point_v<From>) {
    // What does not fit becomes the lowest integer, as x86's conversions make it for PyTorch.
    const From limit = dtype == DType::Int32 ? 0x1p31 : 0x1p63;
    return mapElements<int64_t, From>(
        dtype, {tensor}, [=](From x) { return wrap(static_cast<int64_t>(std::abs(x) < limit ? x : -limit)); });
  } else {
    return mapElements<int64_t, From>(dtype, {tensor}, wrap);
  }
}

template <class From>
Tensor toFloat(const Tensor& tensor, DType dtype, SharedLoss& loss) {
  if (dtype == DType::Float64) return mapElements<double, From>(dtype, {tensor}, [](From x) { return x; });
  return mapSpans(dtype, {tensor}, [&](void* out, const void* const* in, int64_t length) {
    const auto* values = static_cast<const From*>(in[0]);
    auto* results = static_cast<float*>(out);
    if constexpr (std::is_same_v<From, float>) {
      loss.add(roundSpan(values, results, length, dtype));
    } else {
      CastLoss lost;
      for (int64_t i = 0; i < length; ++i) {
        results[i] = static_cast<float>(values[i]);
        if constexpr (std::is_same_v<From, double>) {
          lost.overflowed += std::isinf(results[i]) && !std::isinf(values[i]);
          lost.flushed += results[i] == 0 && values[i] != 0;
        }
      }
      if (isLowPrecision(dtype)) lost += roundSpan(results, results, length, dtype);
      loss.add(lost);
    }
  });
}

Tensor convertElements(const Tensor& tensor, DType dtype, SharedLoss& loss) {
  if (tensor.dtype() == DType::UInt64 && isFloat(dtype)) return toFloat<uint64_t>(tensor, dtype, loss);
  return visitElement(tensor.dtype(), [&]<class From>(From) {
    if (dtype == DType::Bool) return mapElements<uint8_t, From>(dtype, {tensor}, [](From x) { return x != 0; });
    return isFloat(dtype) ? toFloat<From>(tensor, dtype, loss) : toInteger<From>(tensor, dtype);
  });
}

}  // namespace

Tensor convert(const Tensor& tensor, DType dtype, CastLoss* loss) {
  if (keepsEveryValue(tensor.dtype(), dtype)) {
    if (loss != nullptr) *loss = {};
    return tensor.labelled(dtype).detached().asNumber(false);
  }
  const Tensor distinct = withoutRepeats(tensor);
  SharedLoss lost;
  Tensor result = convertElements(distinct, dtype, lost);
  if (loss != nullptr) *loss = lost.times(tensor.count() / std::max<int64_t>(distinct.count(), 1));
  if (result.shape() == tensor.shape()) return result;
  return result.viewAs(tensor.shape(), broadcastStrides(result, tensor.shape()), 0);
}

CastLoss roundInPlace(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  const auto count = static_cast<int64_t>(tensor.storage()->bytes() / bytesInMemory(dtype));
  void* data = const_cast<void*>(tensor.storage()->data());
  SharedLoss loss;
  if (isLowPrecision(dtype)) {
    auto* values = static_cast<float*>(data);
    parallelFor(count, kElementsPerTask, [&](int64_t begin, int64_t end) {
      loss.add(roundSpan(values + begin, values + begin, end - begin, dtype));
    });
  } else if (isInteger(dtype) && bytesInFile(dtype) < 8) {
    auto* values = static_cast<int64_t*>(data);
    std::transform(values, values + count, values, Wrap(dtype));
  }
  return loss.times(1);
}

float fromBits(uint16_t bits, DType lowPrecision) {
  const uint32_t wide = bits;
  if (lowPrecision == DType::BFloat16) return std::bit_cast<float>(wide << 16);
  const uint32_t magnitude = wide & 0x7fff;
  uint32_t result = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000 : 0x38000000);
  if (magnitude < 0x400) result = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(result | (wide & 0x8000) << 16);
}

uint16_t toBits(float value, DType lowPrecision) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = bits >> 16 & 0x8000;
  const uint32_t magnitude = bits & 0x7fffffff;
  if (lowPrecision == DType::BFloat16) {
    return std::isnan(value) ? sign | 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  if (std::isnan(value)) return sign | 0x7e00;
  if (std::abs(value) >= 65520.0F) return sign | 0x7c00;
  // Beside 0.5, a float's last bit is worth the smallest float16.
  if (std::abs(value) < 0x1p-14F) return sign | (std::bit_cast<uint32_t>(std::abs(value) + 0.5F) & 0xffff);
  return sign | (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
}

}  // namespace hookscope
