#pragma once

#include <string>
#include <vector>

#include "core/tensor/tensor.h"

namespace hookscope::ops {

/// What a norm in train mode does to a statistic that the model stores: `stored * (1 - share) + seen * share`.
struct RunningUpdate {
  std::string argument;  ///< The op's name for the stored tensor.
  Tensor seen;
  double share = 0;

  /// In the dtype of `stored`, but not rounded to it.
  Tensor appliedTo(const Tensor& stored) const;
};

/// Ops never write to an input, so they only tell of such updates. While one of these lives, it collects what its
/// thread is told.
class RunningUpdates {
 public:
  RunningUpdates();
  RunningUpdates(const RunningUpdates&) = delete;
  RunningUpdates& operator=(const RunningUpdates&) = delete;
  ~RunningUpdates();

  static void tell(const RunningUpdate& update);
  const std::vector<RunningUpdate>& all() const { return all_; }

 private:
  RunningUpdates* outer_;
  std::vector<RunningUpdate> all_;
};

}  // namespace hookscope::ops
