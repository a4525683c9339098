#pragma once

#include "core/tensor/convert.h"
#include "core/tensor/loop.h"
#include "core/tensor/map.h"

namespace hookscope {

/// A tensor's values side by side in some order, each standing for `repeats` of its elements.
struct Population {
  Tensor values;
  int64_t repeats = 1;

  explicit Population(const Tensor& tensor) : values(withoutRepeats(tensor)) {
    if (values.count() > 0) repeats = tensor.count() / values.count();
    if (values.dtype() == DType::UInt64) values = convert(values, DType::Float64);
    if (values.isDense()) return;
    values = visitElement(
        values.dtype(), [&]<class T>(T) { return mapElements<T, T>(values.dtype(), {values}, [](T x) { return x; }); });
  }
};

}  // namespace hookscope
