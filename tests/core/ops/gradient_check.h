#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/reduce.h"
#include "tests/support/gradients_of.h"

namespace hookscope::ops {

using TensorFunction = std::function<Tensor(const Tensors&)>;

/// Normal float64 values, fit for gradientsMatch().
inline Tensor sample(const Shape& shape, uint64_t seed = 1) { return randomNormal(shape, seed, DType::Float64); }

/// Compares the recorded gradient of every float64 input with central differences, under a random cotangent.
/// Other inputs, undefined ones too, are passed along untouched.
inline ::testing::AssertionResult gradientsMatch(const TensorFunction& f, const Tensors& inputs,
                                                 double tolerance = 1e-6) {
  constexpr double kStep = 1e-6;
  const Tensor cotangent = sample(f(inputs).shape(), 99);
  const Tensors gradients = gradientsOf(f, inputs, cotangent);
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (!inputs[input].defined() || inputs[input].dtype() != DType::Float64) continue;
    const auto lossWith = [&](int64_t position, double change) {
      std::vector<double> values = inputs[input].toValues();
      values[position] += change;
      Tensors moved = inputs;
      moved[input] = Tensor::fromValues(values, inputs[input].shape(), DType::Float64);
      return sum(f(moved) * cotangent).item();
    };
    for (int64_t position = 0; position < inputs[input].count(); ++position) {
      const double expected = (lossWith(position, kStep) - lossWith(position, -kStep)) / (2 * kStep);
      const double recorded = gradients[input].defined() ? gradients[input].at(position) : 0;
      if (!(std::abs(recorded - expected) <= tolerance * (1 + std::abs(expected)))) {
        return ::testing::AssertionFailure() << "input " << input << ", element " << position << ": the gradient is "
                                             << recorded << ", but differences give " << expected;
      }
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace hookscope::ops
