#pragma once

#include "core/ops/autograd.h"

namespace hookscope::ops {

/// `values`, whose gradient goes unchanged to `source`.
inline Tensor withGradientOf(const Tensor& source, const Tensor& values) {
  return recordGradient(values, {source}, [](const Tensor& grad, const Needs&) { return Tensors{grad}; });
}

}  // namespace hookscope::ops
