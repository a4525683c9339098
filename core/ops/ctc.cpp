#include "core/ops/ctc.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/threads.h"
#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/working_type.h"

namespace hookscope::ops {
namespace {

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

double logAdd(double a, double b) {
  if (a == kImpossible && b == kImpossible) return kImpossible;
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

/// The ways to spell one target. Its states are its labels, with a blank before, between and after them.
class Lattice {
 public:
  Lattice(Tensor scores, int64_t sample, int64_t frames, Ints states)
      : scores_(std::move(scores)), sample_(sample), frames_(frames), states_(std::move(states)) {}

  /// Writes the forward probabilities, in rows `pitch` apart, and gives the loss.
  double forward(double* alpha, int64_t pitch) const {
    if (frames_ == 0) return width() == 1 ? 0 : -kImpossible;
    walk(alpha, pitch, false);
    const double* last = alpha + (frames_ - 1) * pitch + width() - 1;
    return -(width() > 1 ? logAdd(last[0], last[-1]) : last[0]);
  }

  /// `slopes` is laid out as the scores are.
  void backward(const double* alpha, int64_t pitch, double loss, double grad, double* slopes) const {
    std::vector<double> beta(frames_ * width());
    walk(beta.data(), width(), true);
    for (int64_t frame = 0; frame < frames_; ++frame) {
      double* row = slopes + offsetOf(frame);
      std::fill_n(row, scores_.size(2), kImpossible);
      for (int64_t state = 0; state < width(); ++state) {
        double& through = row[states_[state]];
        through = logAdd(through, alpha[frame * pitch + state] + beta[frame * width() + state]);
      }
      for (int64_t label = 0; label < scores_.size(2); ++label) {
        row[label] = (std::exp(score(frame, label)) - std::exp(row[label] + loss - score(frame, label))) * grad;
      }
    }
  }

 private:
  int64_t width() const { return static_cast<int64_t>(states_.size()); }
  int64_t offsetOf(int64_t frame) const { return (frame * scores_.size(1) + sample_) * scores_.size(2); }
  double score(int64_t frame, int64_t label) const { return scores_.data<double>()[offsetOf(frame) + label]; }

  /// The log-probability of reaching each state at each frame, from the start or from the end.
  void walk(double* table, int64_t pitch, bool fromEnd) const {
    const int64_t step = fromEnd ? -1 : 1;
    for (int64_t i = 0; i < frames_; ++i) {
      const int64_t frame = fromEnd ? frames_ - 1 - i : i;
      for (int64_t j = 0; j < width(); ++j) {
        const int64_t state = fromEnd ? width() - 1 - j : j;
        double arriving = j < 2 ? 0 : kImpossible;
        if (i > 0) {
          const double* before = table + (frame - step) * pitch + state;
          arriving = j > 0 ? logAdd(before[0], before[-step]) : before[0];
          if (j > 1 && states_[state] != states_[state - 2 * step]) arriving = logAdd(arriving, before[-2 * step]);
        }
        table[frame * pitch + state] = arriving + score(frame, states_[state]);
      }
    }
  }

  Tensor scores_;
  int64_t sample_;
  int64_t frames_;
  Ints states_;
};

std::vector<Lattice> latticesOf(const Tensor& scores, const Tensor& targets, const Ctc& settings) {
  const int64_t batch = scores.size(1);
  const bool isPadded = targets.rank() == 2;
  if (scores.rank() != 3 || settings.frameCounts.size() != batch || settings.targetLengths.size() != batch ||
      (isPadded && targets.size(0) != batch)) {
    fail("log-probabilities of shape {} need a target, a target length and an input length for each sample",
         toString(scores.shape()));
  }
  const Ints labels = targets.toInts();
  std::vector<Lattice> lattices;
  int64_t start = 0;
  for (int64_t sample = 0; sample < batch; ++sample) {
    const int64_t frames = settings.frameCounts[sample];
    const int64_t length = settings.targetLengths[sample];
    const int64_t room = isPadded ? targets.size(1) : targets.count() - start;
    if (frames < 0 || frames > scores.size(0) || length < 0 || length > room) {
      fail("sample {} asks for {} of {} frames and {} of {} labels", sample, frames, scores.size(0), length, room);
    }
    Ints states(2 * length + 1, settings.blank);
    for (int64_t i = 0; i < length; ++i) states[2 * i + 1] = labels[start + i];
    for (const int64_t label : states) {
      if (label < 0 || label >= scores.size(2)) fail("label {} is out of range for {} classes", label, scores.size(2));
    }
    lattices.emplace_back(scores, sample, frames, std::move(states));
    start += isPadded ? room : length;
  }
  return lattices;
}

}  // namespace

CtcLoss ctcLoss(const Tensor& logProbabilities, const Tensor& targets, const Ctc& settings) {
  requireFloat(logProbabilities, "a loss");
  const Tensor input = cast(logProbabilities, DType::Float64);
  const std::vector<Lattice> lattices = latticesOf(input.contiguous(), targets, settings);
  const int64_t batch = input.size(1);
  const int64_t pitch = batch == 0 ? 1 : 2 * std::ranges::max(settings.targetLengths) + 1;
  const int64_t perSample = input.size(0) * pitch;
  const Tensor alpha = full({batch, input.size(0), pitch}, kImpossible, DType::Float64);
  const Tensor losses = Tensor::empty(DType::Float64, {batch});
  parallelFor(batch, 1, [&](int64_t i, int64_t) {
    losses.mutableData<double>()[i] = lattices[i].forward(alpha.mutableData<double>() + i * perSample, pitch);
  });

  const auto rule = [=, shape = input.shape(), skips = settings.zeroInfinity](const Tensor& grad, const Needs&) {
    const Tensor slopes = zeros(shape, DType::Float64);
    parallelFor(batch, 1, [&](int64_t i, int64_t) {
      if (skips && losses.at(i) == -kImpossible) return;
      lattices[i].backward(alpha.data<double>() + i * perSample, pitch, losses.at(i), grad.at(i),
                           slopes.mutableData<double>());
    });
    return Tensors{slopes};
  };
  const DType dtype = logProbabilities.dtype();
  return {castUnrounded(recordGradient(losses, {input}, rule), dtype), castUnrounded(alpha, dtype)};
}

}  // namespace hookscope::ops
