#pragma once

#include <memory>
#include <vector>

#include "core/ops/autograd.h"

namespace hookscope::ops {

/// What ran, in order, for the backward pass. A tensor's slot is the number of the entry that made it, from 1.
/// Copies share their entries, so a later run can go on from a part of an earlier one.
class Tape {
 public:
  struct Entry {
    Shape shape;
    DType dtype = DType::Float32;
    std::vector<uint32_t> inputs;
    GradientRule rule;  ///< Null for a leaf.
    /// Set if the result is this view of the one input, with no element twice.
    std::function<Tensor(const Tensor&)> part;
  };

  /// A tensor that gradients flow to.
  Tensor addLeaf(const Tensor& tensor);
  Tensor add(const Tensor& result, const Tensors& inputs, GradientRule rule,
             std::function<Tensor(const Tensor&)> part = {});
  /// From now on the gradient of this slot is rounded to `dtype` after each op and each sum.
  /// Slots that never get one lie inside an op, where gradients stay in float32.
  void roundGradient(uint32_t slot, DType dtype);

  uint32_t size() const { return static_cast<uint32_t>(entries_.size()); }
  const Entry& entry(uint32_t slot) const { return *entries_[slot - 1]; }
  DType gradientDType(uint32_t slot) const { return gradientDTypes_[slot - 1]; }
  void truncate(uint32_t size);

 private:
  std::vector<std::shared_ptr<const Entry>> entries_;
  std::vector<DType> gradientDTypes_;
};

/// One walk back over a tape. The caller takes the slots from last to first.
class Backpropagation {
 public:
  /// Only gradients that lead to a `wanted` slot are computed.
  Backpropagation(const Tape& tape, const std::vector<uint32_t>& wanted);

  bool isNeeded(uint32_t slot) const { return needed_[slot]; }
  /// The sum so far, undefined if nothing has arrived. It is whole once all later slots were propagated.
  const Tensor& gradient(uint32_t slot) const { return gradients_[slot]; }
  void accumulate(uint32_t slot, const Tensor& gradient);
  void replace(uint32_t slot, Tensor gradient);
  /// Hands this slot's gradient on to its inputs, and lets it go.
  /// `onHanded` is told what each input was handed, before rounding, once that is part of the input's sum.
  void propagate(uint32_t slot, const std::function<void(uint32_t input, const Tensor& handed)>& onHanded = {});

 private:
  void accumulatePart(const Tape::Entry& entry, const Tensor& gradient);

  const Tape& tape_;
  /// The sum is a dense tensor that was made here, so it may be written to until it is whole.
  std::vector<bool> isOwn_;
  std::vector<bool> needed_;
  Tensors gradients_;
};

}  // namespace hookscope::ops
