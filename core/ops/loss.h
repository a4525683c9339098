#pragma once

#include "core/tensor/tensor.h"

/// Weights may be undefined.
namespace hookscope::ops {

enum class Reduction { None, Mean, Sum };
Tensor reduced(const Tensor& losses, Reduction reduction);

/// Scores are [classes] or [batch, classes, sizes…], and the target has their shape without the classes.
struct ClassLoss {
  Tensor weight;  ///< One a class. A mean divides by the sum of the targets' weights.
  Reduction reduction = Reduction::Mean;
  int64_t ignoredTarget = -100;
};

struct WeightedLoss {
  Tensor loss;
  Tensor totalWeight;
};
WeightedLoss negativeLogLikelihood(const Tensor& logProbabilities, const Tensor& target, const ClassLoss& settings);
/// A target of floats in the shape of the logits holds probabilities.
Tensor crossEntropy(const Tensor& logits, const Tensor& target, const ClassLoss& settings, double smoothing = 0);

// The rest give one loss an element.

Tensor squaredError(const Tensor& x, const Tensor& target);
/// Quadratic within `delta` of the target, and with a slope of `delta` beyond.
Tensor huberLoss(const Tensor& x, const Tensor& target, double delta);
/// The same with a slope of 1.
Tensor smoothL1Loss(const Tensor& x, const Tensor& target, double beta);
/// Logarithms stop at -100, so a probability of 0 or 1 gives a finite loss.
Tensor binaryCrossEntropy(const Tensor& probabilities, const Tensor& target, const Tensor& weight);
Tensor binaryCrossEntropyWithLogits(const Tensor& logits, const Tensor& target, const Tensor& weight,
                                    const Tensor& positiveWeight);
Tensor klDivergence(const Tensor& logProbabilities, const Tensor& target, bool targetIsLog);

}  // namespace hookscope::ops
