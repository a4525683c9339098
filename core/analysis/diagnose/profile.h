#pragma once

#include <map>
#include <vector>

#include "core/graph/model.h"
#include "core/trace/events.h"

namespace hookscope::diagnosis {

/// A position in Profile::calls.
using CallIndex = int;
constexpr CallIndex kNoCall = -1;
/// Stands where the loss expression did what an op otherwise does.
constexpr CallIndex kLoss = -2;

/// Names the same call in two runs of one model.
struct CallKey {
  NodeId node = kNone;  ///< kNone for an edit.
  SiteId site = kNoSite;
  int turn = 0;  ///< Within the step.

  auto operator<=>(const CallKey&) const = default;
};

/// A tensor that a call reads.
struct Read {
  CallIndex producer = kNoCall;
  ValueId value = kNone;
  uint32_t slot = 0;
  DType dtype = DType::Float32;  ///< As the kernel got it.
  double handedMax = 0;          ///< The largest gradient that this call handed back to it.
  bool wasHandedNonFinite = false;
};

/// What a call did in the backward pass.
struct Flow {
  /// The gradient of its results, rounded, before any hook.
  Statistics arrived;
  /// Who first made that not finite.
  CallIndex spoiltBy = kNoCall;
  bool wasEdited = false;
  /// Of what it handed back, before rounding.
  double peak = 0;
  int64_t overflowed = 0;
  /// The share of a gradient's length that rounding took because its values were so small, and their largest.
  double lost = 0;
  double lostPeak = 0;
  /// Those three are of the gradient that the loss hands to it.
  bool isOfLoss = false;
};

/// One run of an op; or an edit, by which hooks or a loop gave out a tensor that no op computed.
struct Call {
  CallKey key;
  Place place;
  std::vector<Read> reads;
  /// The largest of its numbers, and of the inputs, buffers, constants and stored masks that it reads. It may be
  /// infinite or NaN.
  double largestGiven = 0;
  DType dtype = DType::Float32;
  /// Over all its results.
  Statistics statistics;
  std::vector<float> sample;
  std::vector<uint32_t> slots;
  /// Elements made infinite by the casts of its inputs and the rounding of its results; those flushed by the latter.
  int64_t overflowed = 0;
  int64_t flushed = 0;
  bool touchesLowPrecision = false;
  bool givesNumber = false;
  Flow flow;

  bool isEdit() const { return key.node == kNone; }
  bool isFinite() const { return statistics.finite() == statistics.count; }
  /// In float32: ordinary values among hugely negative ones.
  bool holdsMask() const { return statistics.min < -1e8 && statistics.max < 1e4; }
};

/// The whole tensors of one call.
struct CloseUp {
  /// As Call::reads; before and after the casts.
  Tensors given;
  Tensors cast;
  Tensors results;
  /// Of the gradients that it handed back, the most damaged; rounded, and before that.
  Tensor gradient;
  Tensor exactGradient;
};

/// A small record of each call in a run's last step, in running order.
struct Profile {
  std::vector<Call> calls;
  std::map<CallKey, CallIndex> byKey;
  /// By model output, the call that made it, or kNoCall.
  std::vector<CallIndex> outputs;
  /// For each op in a loop or a recurrent op, the length of its gradient by call.
  std::map<SiteId, std::map<int, double>> gradientsByCall;
  /// The first step in which a model output was not finite, or -1.
  int firstBadStep = -1;
  /// Of all tensors read, as a measure of what a run costs.
  int64_t elements = 0;
  CloseUp closeUp;

  CallIndex indexOf(const CallKey& key) const;
  /// Null if this run has no such call.
  const Call* find(const CallKey& key) const;
  bool usesLowPrecision() const;
  /// By call: whether it is one of `sources` or reads from them, however indirectly.
  std::vector<bool> downstreamOf(const std::vector<CallIndex>& sources) const;
  /// By call: whether an output is computed from its values.
  std::vector<bool> feedsOutputs() const;
};

/// By call, how far its results are from the shadow's, from 0 to 1, as a share of their largest.
std::vector<double> errorsOf(const Profile& profile, const Profile& shadow);
/// The largest error among what a call reads.
double inheritedError(const Call& call, const std::vector<double>& errors);

/// The calls that read this input or parameter.
std::vector<CallIndex> readersOf(const Graph& graph, const Profile& profile, SiteId leaf);

}  // namespace hookscope::diagnosis
