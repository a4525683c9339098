#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "core/graph/graph.h"
#include "core/tensor/stored_tensor.h"

namespace hookscope {

/// The numbers behind a graph's parameters, buffers and constants. Copies are cheap and share them.
class Weights {
 public:
  void set(ValueId value, StoredTensor stored);
  void set(ValueId value, const Tensor& tensor);

  bool contains(ValueId value) const { return entries_.contains(value); }
  /// One that the file holds in another width is widened on first use, into the Cache.
  Tensor get(ValueId value) const;
  DType dtypeOf(ValueId value) const;
  const Shape& shapeOf(ValueId value) const;
  /// Changes with every set().
  uint64_t version() const { return version_; }

 private:
  struct Entry;
  std::map<ValueId, std::shared_ptr<const Entry>> entries_;
  uint64_t version_ = 0;
};

}  // namespace hookscope
