#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "core/analysis/compare/recorded_run.h"

namespace hookscope::compare {

/// Looks up a recorded run's tensors, which it names by position. kNone stands for no tensor.
class RunIndex {
 public:
  /// For each call of a site, the tensors that it gave out.
  using Calls = std::vector<std::vector<int>>;

  explicit RunIndex(const RecordedRun& run);

  const RecordedRun& run() const { return run_; }
  const SeenTensor& operator[](int tensor) const { return run_.tensors[tensor]; }
  const Calls& callsOf(SiteId site) const;
  bool isModule(int tensor) const { return run_.siteOf(tensor).kind == SiteKind::Module; }
  bool isLeafModule(int tensor) const;

  /// The tensor, at `from` or later, that is nearest to this one and within the tolerance. One that holds a single
  /// value throughout is equal to too many to say anything, and is never found.
  int findEqual(const TensorRecord& wanted, double tolerance, int from) const;
  /// The same values as the innermost module hands them on; the tensor itself if none does.
  int firstModuleWith(int tensor) const;
  /// The result of the batch norm that reads it.
  int batchNormAfter(int tensor) const;
  /// The one float tensor that enters the module call which gave out this one.
  int onlyArgumentOf(int tensor) const;
  /// The first tensors for which `isWanted` holds, on each way back from this one.
  std::vector<int> nearestSources(int tensor, const std::function<bool(int)>& isWanted) const;
  /// What is computed from these within a few ops, in running order.
  std::vector<int> soonAfter(const std::vector<int>& tensors) const;

 private:
  const RecordedRun& run_;
  std::map<SiteId, Calls> calls_;
  std::map<int64_t, std::vector<int>> byCount_;
};

/// PyTorch's name for the op that computed it, or empty.
std::string_view kindOfOp(const SeenTensor& tensor);
bool isBatchNorm(const SeenTensor& tensor);

/// The calls of each module that both runs have, also if a wrapper puts a prefix before the names of one.
std::vector<std::pair<RunIndex::Calls, RunIndex::Calls>> modulesOfSameName(const RunIndex& a, const RunIndex& b);

}  // namespace hookscope::compare
