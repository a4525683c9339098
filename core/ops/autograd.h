#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "core/tensor/tensor.h"

/// The functions in this namespace are PyTorch's ops, in its meaning and with its dtype rules. All of them:
///  - take any strides, check their arguments, and fail with an Error that names the shapes;
///  - compute 16-bit floats in float32 and label the result with its dtype, but do not round it. The engine
///    rounds once, after the whole node. Narrow integers likewise wrap only then. ops::cast alone really rounds;
///  - never write to an input, and may return it or a view of it;
///  - record their gradient through recordGradient(), or get it from the other ops that they are made of.
namespace hookscope::ops {

/// Which of an op's inputs need a gradient, in their order.
using Needs = std::vector<bool>;

/// From the result's gradient to each input's. One that is not needed, or does not exist, stays undefined.
/// The tape sums a broadcast gradient down to the input's shape, and gives it the input's dtype.
using GradientRule = std::function<Tensors(const Tensor& grad, const Needs& needs)>;

/// True if this thread has a tape and a gradient flows through one of these tensors.
bool isRecording(const Tensors& inputs);
Tensor recordOnTape(const Tensor& result, const Tensors& inputs, GradientRule rule);

/// `result`, with its place on the tape if it needs one. Inputs may be undefined. Nothing is recorded while a rule
/// runs, so rules use ops freely. A rule keeps what it captures alive until the backward pass: capture little.
template <class Rule>
Tensor recordGradient(const Tensor& result, const Tensors& inputs, Rule&& rule) {
  if (!isFloat(result.dtype()) || !isRecording(inputs)) return result.detached();
  return recordOnTape(result, inputs, std::forward<Rule>(rule));
}

class Tape;

/// Makes this thread record on `tape`, or on none, while it lives. A kernel with a hand-written gradient
/// holds `Recording none(nullptr)` while it uses other ops.
class Recording {
 public:
  explicit Recording(Tape* tape);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  static Tape* current();

 private:
  Tape* previous_;
};

}  // namespace hookscope::ops
