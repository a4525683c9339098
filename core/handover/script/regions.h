#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/amp/precision.h"
#include "core/graph/model.h"

namespace hookscope::script {

/// A session's overrides as an eager model can have them: one dtype, or the policy, for each module's own code.
class Regions {
 public:
  Regions(const Model& model, const PrecisionSpec& spec);

  /// Gives this dtype to the module that holds the site. Says what that covers, as `the module encoder.norm`.
  std::string widenTo(SiteId site, DType dtype);
  /// Takes float32 one module further out. False if the whole model has it.
  bool widenFurther();

  struct Entry {
    std::string module;
    std::optional<DType> dtype;  ///< None for the policy.
  };
  /// The root, and each module that differs from what holds or calls it.
  std::vector<Entry> entries() const;
  /// The same as overrides, for the engine to verify.
  std::vector<PrecisionOverride> overrides() const;
  int overriddenOps() const;
  int allOps() const { return opsUnder_[kRootSite]; }
  /// How the session's overrides were changed, a sentence each.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  /// By what they were widened to, the overrides' patterns.
  using Widenings = std::map<std::string, std::vector<std::string>>;

  void follow(const PrecisionOverride& wanted, Widenings& widenings);
  void cover(SiteId module, DType dtype);
  void settle();
  bool isModule(SiteId site) const { return sites_[site].kind == SiteKind::Module; }
  bool isOuterOp(SiteId site) const { return sites_[site].kind == SiteKind::Op && isModule(sites_[site].parent); }

  const SiteTree& sites_;
  bool halvesWeights_;
  /// By SiteId.
  std::vector<std::optional<DType>> dtypes_;
  std::vector<int> opsUnder_;
  /// Pairs of modules: one that calls the other, and one that reads a weight which the other holds.
  std::vector<std::pair<SiteId, SiteId>> calls_;
  std::vector<std::pair<SiteId, SiteId>> borrowings_;
  std::vector<std::string> notes_;
};

}  // namespace hookscope::script
