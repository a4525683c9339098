#pragma once

#include <functional>
#include <string>

#include "core/hooks/hook.h"
#include "core/tensor/tensor.h"

namespace hookscope {

/// The run of `[compare] with`, whose tensors a hook reads as `other` and `other_kwargs`.
class OtherRun {
 public:
  virtual ~OtherRun() = default;

  /// Differs between two other runs that may have different tensors.
  virtual const std::string& version() const = 0;
  /// What stood in this slot (`args.0`, `output.1`, `grad.0`) there, once that run's own hooks had run. The first
  /// request starts the run, which calls `poll` between its ops: what that throws ends it.
  virtual Tensor tensorAt(const HookSpec& hook, const std::string& siteLabel, int call, const std::string& slot,
                          const std::function<void()>& poll) const = 0;
};

/// Whether one of its expressions reads `other` or `other_kwargs`. Text that does not parse reads nothing.
bool readsOtherRun(const HookSpec& hook);

}  // namespace hookscope
