#include "core/ops/loss.h"

#include "core/ops/activations.h"
#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/reduce.h"
#include "core/ops/softmax.h"
#include "core/ops/special.h"
#include "core/ops/unary.h"
#include "core/ops/working_type.h"

namespace hookscope::ops {
namespace {

int classAxis(const Tensor& scores) {
  requireFloat(scores, "a loss");
  if (scores.rank() == 0) fail("the scores of a loss need an axis of classes");
  return scores.rank() == 1 ? 0 : 1;
}

Tensor checkedWeights(const Tensor& scores, const Tensor& weight) {
  const int64_t classes = scores.size(classAxis(scores));
  if (weight.shape() != Shape{classes}) {
    fail("the weight has shape {}, but there are {} classes", toString(weight.shape()), classes);
  }
  return asWorking(weight.detached(), scores.dtype());
}

Tensor weighClasses(const Tensor& scores, const Tensor& weight) {
  if (!weight.defined()) return scores;
  Shape shape(scores.rank() - classAxis(scores), 1);
  shape[0] = -1;
  return scores * reshape(checkedWeights(scores, weight), shape);
}

/// Checked class numbers, and how much each counts.
class Targets {
 public:
  Targets(const Tensor& scores, const Tensor& target, const ClassLoss& settings) : reduction_(settings.reduction) {
    const int axis = classAxis(scores);
    Shape shape = scores.shape();
    shape.erase(shape.begin() + axis);
    if (!isInteger(target.dtype()) || (target.shape() != shape && !(shape.empty() && target.count() == 1))) {
      fail("scores of shape {} need integer targets of shape {}, not {} of shape {}", toString(scores.shape()),
           toString(shape), nameOf(target.dtype()), toString(target.shape()));
    }
    for (const int64_t label : target.toInts()) {
      if (label != settings.ignoredTarget && (label < 0 || label >= scores.size(axis))) {
        fail("target {} is out of range for {} classes", label, scores.size(axis));
      }
    }
    const Tensor labels = reshape(cast(target, DType::Int64), shape);
    counts_ = compare(labels, Comparison::NotEqual, Tensor::integer(settings.ignoredTarget));
    labels_ = where(counts_, labels, Tensor::integer(0));
    weights_ = settings.weight.defined() ? indexSelect(checkedWeights(scores, settings.weight), 0, labels_)
                                         : full(shape, 1, scores.dtype());
  }

  Tensor totalWeight() const { return sum(counted(weights_)); }

  Tensor picked(const Tensor& scores) const {
    const int axis = classAxis(scores);
    return squeeze(gather(scores, axis, unsqueeze(labels_, axis)), {axis}) * weights_;
  }

  /// Ignored targets drop out last, so that even a NaN or a mean of nothing leaves their gradient 0.
  Tensor reduce(const Tensor& losses) const {
    if (reduction_ == Reduction::Mean) return sum(counted(losses)) / totalWeight();
    return reduced(counted(losses), reduction_);
  }

 private:
  Tensor counted(const Tensor& values) const { return where(counts_, values, zeros({}, values.dtype())); }

  Reduction reduction_;
  Tensor counts_, labels_, weights_;
};

/// Computes `loss(x, target)` in the working dtype of both.
template <class Loss>
Tensor elementLoss(const Tensor& x, const Tensor& target, const Loss& loss) {
  const DType dtype = resultType({x, target});
  if (!isFloat(dtype)) requireFloat(x, "a loss");
  return castUnrounded(loss(asWorking(x, dtype), asWorking(target, dtype)), dtype);
}

/// Quadratic up to `edge`, and from there a line of this `slope`.
Tensor roundedAbs(const Tensor& difference, double edge, double slope) {
  const Tensor d = difference.detached();
  const Tensor size = abs(d);
  const Tensor losses = where(compare(size, Comparison::Less, Tensor::number(edge)), d * d * (0.5 * slope / edge),
                              (size - 0.5 * edge) * slope);
  return recordGradient(losses, {difference}, [d, edge, slope](const Tensor& grad, const Needs&) {
    return Tensors{grad * clamp(d * (slope / edge), Tensor::number(-slope), Tensor::number(slope))};
  });
}

Tensor weighted(const Tensor& losses, const Tensor& weight) {
  return weight.defined() ? losses * asWorking(weight.detached(), losses.dtype()) : losses;
}

void requireSameShape(const Tensor& x, const Tensor& target) {
  if (x.shape() != target.shape()) {
    fail("the target has shape {}, but the input {}", toString(target.shape()), toString(x.shape()));
  }
}

/// A NaN passes, so that the run goes on and shows where it came from.
void requireProbabilities(const Tensor& x, const char* what) {
  for (const double value : x.toValues()) {
    if (value < 0 || value > 1) fail("the {} of a binary cross entropy must be between 0 and 1, not {}", what, value);
  }
}

}  // namespace

Tensor reduced(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::None) return losses;
  return reduction == Reduction::Mean ? mean(losses) : sum(losses);
}

WeightedLoss negativeLogLikelihood(const Tensor& logProbabilities, const Tensor& target, const ClassLoss& settings) {
  const DType dtype = logProbabilities.dtype();
  const Tensor scores = asWorking(logProbabilities);
  const Targets targets(scores, target, settings);
  return {castUnrounded(targets.reduce(-targets.picked(scores)), dtype), castUnrounded(targets.totalWeight(), dtype)};
}

Tensor crossEntropy(const Tensor& logits, const Tensor& target, const ClassLoss& settings, double smoothing) {
  if (!(smoothing >= 0 && smoothing <= 1)) fail("label smoothing must be between 0 and 1, not {}", smoothing);
  const int axis = classAxis(logits);
  const Tensor scores = logSoftmax(asWorking(logits), axis);
  const double share = smoothing / logits.size(axis);
  if (isFloat(target.dtype()) && target.shape() == logits.shape()) {
    const Tensor wanted = asWorking(target, logits.dtype()) * (1 - smoothing) + share;
    const Tensor losses = -sum(weighClasses(scores * wanted, settings.weight), {axis});
    return castUnrounded(reduced(losses, settings.reduction), promoteTypes(logits.dtype(), target.dtype()));
  }
  const Targets targets(scores, target, settings);
  Tensor likelihoods = targets.picked(scores);
  if (smoothing > 0) {
    likelihoods = likelihoods * (1 - smoothing) + sum(weighClasses(scores, settings.weight), {axis}) * share;
  }
  return castUnrounded(targets.reduce(-likelihoods), logits.dtype());
}

Tensor squaredError(const Tensor& x, const Tensor& target) {
  return elementLoss(x, target, [](const Tensor& a, const Tensor& b) {
    const Tensor difference = a - b;
    return difference * difference;
  });
}

Tensor huberLoss(const Tensor& x, const Tensor& target, double delta) {
  if (!(delta > 0)) fail("the delta of a Huber loss must be positive, not {}", delta);
  return elementLoss(x, target, [&](const Tensor& a, const Tensor& b) { return roundedAbs(a - b, delta, delta); });
}

Tensor smoothL1Loss(const Tensor& x, const Tensor& target, double beta) {
  if (!(beta >= 0)) fail("the beta of a smooth L1 loss must not be negative, and is {}", beta);
  return elementLoss(
      x, target, [&](const Tensor& a, const Tensor& b) { return beta == 0 ? abs(a - b) : roundedAbs(a - b, beta, 1); });
}

Tensor binaryCrossEntropy(const Tensor& probabilities, const Tensor& target, const Tensor& weight) {
  requireSameShape(probabilities, target);
  requireProbabilities(probabilities, "input");
  requireProbabilities(target, "target");
  return elementLoss(probabilities, target, [&](const Tensor& input, const Tensor& wanted) {
    const Tensor p = input.detached();
    const Tensor t = wanted.detached();
    const Tensor lowest = Tensor::number(-100);
    const Tensor losses = (t - 1) * maximum(log1p(-p), lowest) - t * maximum(log(p), lowest);
    const auto rule = [p, t](const Tensor& grad, const Needs& needs) {
      return Tensors{grad * (p - t) / maximum((1 - p) * p, Tensor::number(1e-12F)),
                     needs[1] ? grad * -log(p / (1 - p)) : Tensor()};
    };
    return weighted(recordGradient(losses, {input, wanted}, rule), weight);
  });
}

Tensor binaryCrossEntropyWithLogits(const Tensor& logits, const Tensor& target, const Tensor& weight,
                                    const Tensor& positiveWeight) {
  requireSameShape(logits, target);
  return elementLoss(logits, target, [&](const Tensor& input, const Tensor& wanted) {
    const Tensor x = input.detached();
    const Tensor t = wanted.detached();
    const Tensor extra =
        positiveWeight.defined() ? asWorking(positiveWeight.detached(), x.dtype()) - 1 : zeros({}, x.dtype());
    const Tensor losses = (1 - t) * x - logSigmoid(x) * (extra * t + 1);
    const auto rule = [x, t, extra](const Tensor& grad, const Needs& needs) {
      return Tensors{grad * ((extra * t + 1) * sigmoid(x) - (extra + 1) * t),
                     needs[1] ? grad * -(x + extra * logSigmoid(x)) : Tensor()};
    };
    return weighted(recordGradient(losses, {input, wanted}, rule), weight);
  });
}

Tensor klDivergence(const Tensor& logProbabilities, const Tensor& target, bool targetIsLog) {
  return elementLoss(logProbabilities, target, [&](const Tensor& x, const Tensor& t) {
    return targetIsLog ? exp(t) * (t - x) : xlogy(t, t) - t * x;
  });
}

}  // namespace hookscope::ops
