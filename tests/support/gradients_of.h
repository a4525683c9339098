#pragma once

#include <functional>

#include "core/ops/autograd.h"
#include "core/ops/tape.h"

namespace hookscope::ops {

/// The gradients of sum(f(inputs) * cotangent), with a tape of its own. Undefined where none flows.
inline Tensors gradientsOf(const std::function<Tensor(const Tensors&)>& f, const Tensors& inputs,
                           const Tensor& cotangent) {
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
