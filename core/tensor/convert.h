#pragma once

#include "core/tensor/tensor.h"

namespace hookscope {

/// What a conversion destroyed.
struct CastLoss {
  int64_t overflowed = 0;  ///< Finite values that became infinite.
  int64_t flushed = 0;     ///< Values other than zero that became zero.

  bool any() const { return overflowed > 0 || flushed > 0; }
  CastLoss& operator+=(const CastLoss& other) {
    overflowed += other.overflowed;
    flushed += other.flushed;
    return *this;
  }
};

/// The values in another dtype, as PyTorch converts them: floats round to nearest even, integers wrap.
/// A conversion that can change no value (float16 to float32) shares the storage, and a dense layout is kept.
/// A 16-bit target is always rounded, even from the same dtype. No gradient is recorded.
Tensor convert(const Tensor& tensor, DType dtype, CastLoss* loss = nullptr);

/// Rounds, or wraps, every element in the storage of a tensor that nobody else has seen yet to its dtype.
CastLoss roundInPlace(const Tensor& tensor);

/// Float16 and bfloat16 as files hold them.
float fromBits(uint16_t bits, DType lowPrecision);
uint16_t toBits(float value, DType lowPrecision);

}  // namespace hookscope
