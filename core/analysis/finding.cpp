#include "core/analysis/finding.h"

#include <algorithm>

namespace hookscope {

void Fix::applyTo(Session& session) const {
  for (const PrecisionOverride& entry : overrides) {
    // The last match wins, so an earlier twin may have been overruled.
    std::erase(session.precision.overrides, entry);
    session.precision.overrides.push_back(entry);
  }
  for (const HookSpec& hook : hooks) {
    if (std::ranges::count(session.hooks, hook.name, &HookSpec::name) == 0) session.hooks.push_back(hook);
  }
  if (lossScale && session.backward) session.backward->lossScale = *lossScale;
  if (dtype) session.precision.dtype = *dtype;
}

}  // namespace hookscope
