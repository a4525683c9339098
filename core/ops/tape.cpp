#include "core/ops/tape.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/ops/elementwise.h"
#include "core/ops/reduce.h"
#include "core/tensor/convert.h"
#include "core/tensor/copy.h"

namespace hookscope::ops {

Tensor Tape::addLeaf(const Tensor& tensor) { return add(tensor, {}, nullptr); }

Tensor Tape::add(const Tensor& result, const Tensors& inputs, GradientRule rule,
                 std::function<Tensor(const Tensor&)> part) {
  Entry entry{.shape = result.shape(), .dtype = result.dtype(), .rule = std::move(rule), .part = std::move(part)};
  for (const Tensor& input : inputs) entry.inputs.push_back(input.slot());
  entries_.push_back(std::make_shared<const Entry>(std::move(entry)));
  gradientDTypes_.push_back(isLowPrecision(result.dtype()) ? DType::Float32 : result.dtype());
  return result.withSlot(size());
}

void Tape::roundGradient(uint32_t slot, DType dtype) { gradientDTypes_[slot - 1] = dtype; }

void Tape::truncate(uint32_t size) {
  entries_.resize(size);
  gradientDTypes_.resize(size);
}

Backpropagation::Backpropagation(const Tape& tape, const std::vector<uint32_t>& wanted)
    : tape_(tape), isOwn_(tape.size() + 1), needed_(tape.size() + 1), gradients_(tape.size() + 1) {
  for (const uint32_t slot : wanted) needed_[slot] = slot != 0;
  for (uint32_t slot = 1; slot <= tape.size(); ++slot) {
    if (std::ranges::any_of(tape.entry(slot).inputs, [&](uint32_t input) { return isNeeded(input); })) {
      needed_[slot] = true;
    }
  }
}

void Backpropagation::accumulate(uint32_t slot, const Tensor& gradient) {
  const Recording none(nullptr);
  const DType dtype = tape_.gradientDType(slot);
  const Tensor arriving = convert(sumToShape(gradient, tape_.entry(slot).shape), dtype).asNumber(false);
  Tensor& total = gradients_[slot];
  if (!total.defined()) {
    total = arriving;
    return;
  }
  total = add(total, arriving);
  roundInPlace(total);
  isOwn_[slot] = false;
}

void Backpropagation::replace(uint32_t slot, Tensor gradient) {
  gradients_[slot] = std::move(gradient);
  isOwn_[slot] = false;
}

/// A loop that reads one row a step would otherwise add a whole tensor of zeros at each.
void Backpropagation::accumulatePart(const Tape::Entry& entry, const Tensor& gradient) {
  const uint32_t slot = entry.inputs[0];
  const DType dtype = tape_.gradientDType(slot);
  Tensor& total = gradients_[slot];
  if (!isOwn_[slot]) {
    const Tensor own = Tensor::empty(dtype, total.shape());
    copyElements(total, own);
    total = own;
    isOwn_[slot] = true;
  }
  const Tensor part = entry.part(total);
  const Tensor sum = add(part, convert(gradient, dtype));
  roundInPlace(sum);
  copyElements(sum, part);
}

void Backpropagation::propagate(uint32_t slot, const std::function<void(uint32_t, const Tensor&)>& onHanded) {
  const Tensor gradient = std::exchange(gradients_[slot], {});
  const Tape::Entry& entry = tape_.entry(slot);
  if (!gradient.defined() || !entry.rule) return;
  Needs needs;
  for (const uint32_t input : entry.inputs) needs.push_back(isNeeded(input));
  if (std::ranges::count(needs, true) == 0) return;

  const Recording none(nullptr);
  if (entry.part && !onHanded && gradients_[entry.inputs[0]].defined()) return accumulatePart(entry, gradient);
  const Tensors results = entry.rule(gradient, needs);
  for (size_t i = 0; i < entry.inputs.size() && i < results.size(); ++i) {
    if (!needs[i] || !results[i].defined()) continue;
    accumulate(entry.inputs[i], results[i]);
    if (onHanded) onHanded(entry.inputs[i], results[i]);
  }
}

}  // namespace hookscope::ops
