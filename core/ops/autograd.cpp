#include "core/ops/autograd.h"

#include <algorithm>

#include "core/ops/tape.h"

namespace hookscope::ops {
namespace {
thread_local Tape* activeTape = nullptr;
}

Recording::Recording(Tape* tape) : previous_(std::exchange(activeTape, tape)) {}
Recording::~Recording() { activeTape = previous_; }
Tape* Recording::current() { return activeTape; }

bool isRecording(const Tensors& inputs) {
  return activeTape != nullptr && std::ranges::any_of(inputs, [](const Tensor& input) { return input.slot() != 0; });
}

Tensor recordOnTape(const Tensor& result, const Tensors& inputs, GradientRule rule) {
  return activeTape->add(result, inputs, std::move(rule));
}

}  // namespace hookscope::ops
