#pragma once

#include <optional>
#include <stop_token>
#include <unordered_map>

#include "core/analysis/diagnose/profile.h"
#include "core/engine/observer.h"

namespace hookscope::diagnosis {

/// The call whose whole tensors are wanted. In the forward phase the run ends once they are known.
struct Focus {
  CallKey key;
  int step = 0;
  Phase phase = Phase::Forward;
};

/// By node: whether it lies inside a composite op, which takes one precision decision for all of them.
std::vector<bool> innerNodesOf(const Graph& graph);

/// Makes the Profile of the run that it observes.
class Profiler : public RunObserver {
 public:
  Profiler(const Graph& graph, std::stop_token stop, const std::optional<Focus>& focus);

  void computed(const OpComputed& op) override;
  void returned(const Place& place, const Object& args, const Object& kwargs, const Object& output) override;
  void handedBack(const GradientHanded& step) override;
  /// The casts of an op's inputs are known only from the ledger.
  void noteCast(const CastEvent& cast);

  Profile take() { return std::move(profile_); }

 private:
  void beginStep(int step);
  Call& addCall(NodeId node, const Place& place);
  void addReads(Call& call, const Object& given, const Object& cast, const Operand* source);
  CallIndex producerOf(const Tensor& tensor, ValueId value) const;
  void finishCall(const Tensors& results);
  void noteOutputs(const Tensors& outputs);
  bool isInFocus(CallIndex index) const;
  CallIndex ownerOf(uint32_t slot) const;
  void noteArrival(const GradientHanded& step, CallIndex from, CallIndex to, const Statistics& total);
  void noteRounding(const GradientHanded& step, CallIndex blamed, const Statistics& total, bool isOfLoss);

  const Graph& graph_;
  std::stop_token stop_;
  std::optional<Focus> focus_;
  std::vector<bool> isInner_;
  Profile profile_;
  int step_ = 0;
  int64_t overflowedInCasts_ = 0;
  size_t sampled_ = 0;
  std::map<std::pair<NodeId, SiteId>, int> turns_;
  /// The call that last gave out each value, with the storage that it gave; and the same by storage.
  std::unordered_map<ValueId, std::pair<CallIndex, uint64_t>> byValue_;
  std::unordered_map<uint64_t, CallIndex> byStorage_;
  /// By call, the last slot of the tape that was taken when it ended.
  std::vector<uint32_t> lastSlots_;
  /// By slot, the storage of its summed gradient. A hook's edit gives it another.
  std::unordered_map<uint32_t, uint64_t> gradientStorage_;
  double worstGradientDamage_ = -1;
};

}  // namespace hookscope::diagnosis
