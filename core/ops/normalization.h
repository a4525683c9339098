#pragma once

#include "core/tensor/tensor.h"

/// Weights and biases may be undefined, and of a wider dtype: the result has the dtype of `x`.
namespace hookscope::ops {

/// The statistics are float32 or float64, and no gradient flows through them.
struct Normalized {
  Tensor values;
  Tensor mean;
  Tensor variance;    ///< Of the population.
  Tensor inverseStd;  ///< 1 / sqrt(variance + epsilon)
};

/// Over the last axes, which must have `shape`. The statistics keep them, with size 1.
Normalized layerNorm(const Tensor& x, const Shape& shape, const Tensor& weight, const Tensor& bias, double epsilon);
/// The same around a mean of 0.
Normalized rmsNorm(const Tensor& x, const Shape& shape, const Tensor& weight, double epsilon);

// The rest take [batch, channels, sizes…], and one weight and bias a channel.

/// The statistics are [batch, groups].
Normalized groupNorm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double epsilon);
/// With a group for each channel.
Normalized instanceNorm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon);
/// By the batch's own statistics, as in training.
Normalized batchNorm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon);
/// By stored statistics, as in evaluation.
Tensor batchNormWith(const Tensor& x, const Tensor& mean, const Tensor& variance, const Tensor& weight,
                     const Tensor& bias, double epsilon);

/// The norm over all axes but one, or over all for -1.
Tensor normExceptAxis(const Tensor& x, int64_t axis, double order = 2);
/// `direction`, scaled so that normExceptAxis() of it is `length`.
Tensor weightNorm(const Tensor& direction, const Tensor& length, int64_t axis);

}  // namespace hookscope::ops
