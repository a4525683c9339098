#include "core/ops/autograd.h"

#include <algorithm>

#include "core/base/error.h"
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

Tensor recordNoGradient(const Tensor& result, const Tensors& inputs, const std::string& name) {
  return recordGradient(result, inputs,
                        [name](const Tensor&, const Needs&) -> Tensors { fail("{} has no gradient", name); });
}

Tensors gradientsOf(const std::function<Tensor(const Tensors&)>& f, const Tensors& inputs, const Tensor& cotangent) {
  Tape tape;
  const Recording recording(&tape);
  Tensors leaves;
  std::vector<uint32_t> slots;
  for (const Tensor& input : inputs) {
    leaves.push_back(input.defined() && isFloat(input.dtype()) ? tape.addLeaf(input) : input);
    slots.push_back(leaves.back().slot());
  }
  const uint32_t lastLeaf = tape.size();
  const Tensor result = f(leaves);

  Backpropagation pass(tape, slots);
  if (result.slot() != 0) pass.accumulate(result.slot(), cotangent);
  for (uint32_t slot = tape.size(); slot > lastLeaf; --slot) pass.propagate(slot);
  Tensors gradients;
  for (const uint32_t slot : slots) gradients.push_back(pass.gradient(slot));
  return gradients;
}

}  // namespace hookscope::ops
