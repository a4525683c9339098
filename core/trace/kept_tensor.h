#pragma once

#include <memory>

#include "core/tensor/tensor.h"

namespace hookscope {

/// A tensor's values, in memory or spilled to disk.
class KeptTensor {
 public:
  virtual ~KeptTensor() = default;
  /// May read from disk, so the UI thread does not call it.
  virtual Tensor load() const = 0;
};

/// Keeps one run's tensors within a memory budget.
class TensorKeeper {
 public:
  explicit TensorKeeper(size_t budgetBytes);
  ~TensorKeeper();

  /// Past the budget it spills to a temporary file. Views of one storage, and weights, cost nothing more.
  std::shared_ptr<const KeptTensor> keep(const Tensor& tensor);
  /// Null past half the budget, which leaves room for what keep() must hold.
  std::shared_ptr<const KeptTensor> keepIfRoom(const Tensor& tensor);
  /// Held in memory by the KeptTensors that are still alive.
  size_t bytesInMemory() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace hookscope
