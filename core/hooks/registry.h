#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/graph/sites.h"
#include "core/hooks/expression.h"
#include "core/hooks/hook.h"
#include "core/hooks/other_run.h"

namespace hookscope {

/// A hook with its expressions parsed.
struct CompiledHook {
  /// Fails, as checkHook() does, on text that does not parse.
  explicit CompiledHook(HookSpec hook);

  /// Names the hook in `problem`, and points it at this key in the session file.
  Error& blame(Error& problem, const std::string& key) const;

  HookSpec spec;
  std::optional<Expression> when;
  std::optional<Expression> edit;
  std::optional<Expression> pauseIf;
};

struct AttachedHook {
  std::shared_ptr<const CompiledHook> hook;
  std::string siteLabel;
  /// Null unless the hook reads it.
  std::shared_ptr<const OtherRun> other;
};

/// The enabled hooks at one site, in running order. A call holds on to those that it began with.
struct SiteHooks {
  std::vector<AttachedHook> pre;
  std::vector<AttachedHook> forward;
  std::vector<AttachedHook> gradient;
  std::vector<AttachedHook> stateDict;
};

/// Which hooks sit where. It never changes: adding or removing a hook makes a new one.
class HookRegistry {
 public:
  /// Without `other`, a hook that reads the other run is an Error.
  HookRegistry(const SiteTree& sites, const std::vector<HookSpec>& hooks, std::shared_ptr<const OtherRun> other = {});

  /// Never null.
  const std::shared_ptr<const SiteHooks>& at(SiteId site) const;
  int siteCount(HookId hook) const { return siteCounts_.at(hook); }
  const std::shared_ptr<const OtherRun>& otherRun() const { return other_; }

 private:
  std::shared_ptr<const OtherRun> other_;
  std::unordered_map<SiteId, std::shared_ptr<const SiteHooks>> bySite_;
  std::unordered_map<HookId, int> siteCounts_;
};

/// The same hooks, doing the same, in the same order.
bool areAlike(const std::vector<AttachedHook>& a, const std::vector<AttachedHook>& b);

}  // namespace hookscope
