#pragma once

#include <gmock/gmock.h>

#include <limits>

#include "core/base/error.h"
#include "core/ops/layout.h"
#include "core/tensor/statistics.h"
#include "tests/core/ops/gradient_check.h"
#include "tests/support/gradients_of.h"

namespace hookscope::ops::network {

using ::testing::ElementsAre;
using ::testing::IsNan;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

inline Tensor floats(const std::vector<double>& values, const Shape& shape) {
  return Tensor::fromValues(values, shape);
}

inline auto nearly(const std::vector<double>& values) {
  return ::testing::Pointwise(::testing::DoubleNear(1e-5), values);
}

inline auto failsWith(const std::string& text) { return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(text)); }

inline Tensors inFloat32(Tensors tensors) {
  for (Tensor& tensor : tensors) tensor = cast(tensor, DType::Float32);
  return tensors;
}

/// Float32 takes the tuned kernels, and must give the values and gradients of float64's plain loops.
inline void expectFloat32Agrees(const TensorFunction& f, const Tensors& inputs) {
  const Tensors singles = inFloat32(inputs);
  const Tensor exact = f(inputs);
  EXPECT_LT(relativeError(cast(f(singles), DType::Float64), exact), 1e-5);
  const Tensor cotangent = sample(exact.shape(), 7);
  const Tensors expected = gradientsOf(f, inputs, cotangent);
  const Tensors actual = gradientsOf(f, singles, cast(cotangent, DType::Float32));
  for (size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_LT(relativeError(cast(actual[i], DType::Float64), expected[i]), 1e-5) << "the gradient of input " << i;
  }
}

inline void expectRightInBothPrecisions(const TensorFunction& f, const Tensors& inputs) {
  EXPECT_TRUE(gradientsMatch(f, inputs));
  expectFloat32Agrees(f, inputs);
}

}  // namespace hookscope::ops::network
