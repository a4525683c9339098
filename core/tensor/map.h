#pragma once

#include <functional>
#include <utility>

#include "core/tensor/tensor.h"

namespace hookscope {

/// Computes `length` neighbouring results from as many neighbouring elements of each input.
using SpanKernel = std::function<void(void* out, const void* const* in, int64_t length)>;

/// A new tensor from up to four inputs, which are broadcast together. It lies in memory as the first input of
/// full size does. The kernel runs on several threads and sees no strides, so it is small and vectorises.
Tensor mapSpans(DType dtype, const Tensors& inputs, const SpanKernel& kernel);

/// mapSpans() for `Result f(Inputs...)`, where the types are those that the tensors are held in.
template <class Result, class... Inputs, class F>
Tensor mapElements(DType dtype, const Tensors& inputs, const F& f) {
  return mapSpans(dtype, inputs, [&f](void* out, const void* const* in, int64_t length) {
    const auto loop = [f, length](Result* __restrict results, const Inputs* __restrict... values) {
      for (int64_t i = 0; i < length; ++i) results[i] = static_cast<Result>(f(values[i]...));
    };
    [&]<size_t... I>(std::index_sequence<I...>) {
      loop(static_cast<Result*>(out), static_cast<const Inputs*>(in[I])...);
    }(std::index_sequence_for<Inputs...>{});
  });
}

}  // namespace hookscope
