#pragma once

#include <cstdint>

/// The SIMD loops of softmax, the norms and small products, for `float` and `double`. Input and output may be the same.
namespace hookscope::ops::rows {

template <class T>
struct Kernels {
  /// The sums of `x - center` and of its squares.
  void (*sumsAround)(const T* x, int64_t count, T center, double& sum, double& squares);
  /// `(x - center) * factor * weight + bias`. Either array may be null.
  void (*rescale)(const T* x, int64_t count, T center, T factor, const T* weight, const T* bias, T* out);
  /// `x * factor + offset`
  void (*multiplyAdd)(const T* x, int64_t count, T factor, T offset, T* out);
  /// A row times a row-major matrix, plus a bias that may be null. Here `out` must not be `x`.
  void (*timesMatrix)(const T* x, int64_t depth, const T* matrix, int64_t columns, const T* bias, T* out);
};

/// For this processor.
template <class T>
const Kernels<T>& kernels();

}  // namespace hookscope::ops::rows
