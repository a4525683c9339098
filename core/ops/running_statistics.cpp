#include "core/ops/running_statistics.h"

#include <utility>

#include "core/ops/elementwise.h"
#include "core/ops/layout.h"

namespace hookscope::ops {
namespace {

thread_local RunningUpdates* collector = nullptr;

}  // namespace

Tensor RunningUpdate::appliedTo(const Tensor& stored) const {
  return castUnrounded(stored.detached() * (1 - share) + reshape(seen.detached(), stored.shape()) * share,
                       stored.dtype());
}

RunningUpdates::RunningUpdates() : outer_(std::exchange(collector, this)) {}

RunningUpdates::~RunningUpdates() { collector = outer_; }

void RunningUpdates::tell(const RunningUpdate& update) {
  if (collector != nullptr) collector->all_.push_back(update);
}

}  // namespace hookscope::ops
