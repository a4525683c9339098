#include "core/analysis/diagnose/profile.h"

#include <algorithm>
#include <cmath>

namespace hookscope::diagnosis {
namespace {

/// Below this a number is a mask, and means the same whatever its size.
constexpr float kMasked = -5e3F;
constexpr float kMaskedInFloat32 = -1e8F;

double errorOf(const Call& call, const Call& shadow) {
  if (call.statistics.nan > shadow.statistics.nan || call.sample.size() != shadow.sample.size()) return 1;
  if (call.statistics.inf > shadow.statistics.inf && shadow.statistics.min > kMaskedInFloat32) return 1;
  double gap = 0;
  double scale = 0;
  for (size_t i = 0; i < call.sample.size(); ++i) {
    const double own = call.sample[i];
    const double exact = shadow.sample[i];
    if (!std::isfinite(exact) || (exact < kMaskedInFloat32 && own < kMasked)) continue;
    if (!std::isfinite(own)) return 1;
    gap = std::max(gap, std::abs(own - exact));
    scale = std::max(scale, std::abs(exact));
  }
  return gap == 0 ? 0 : gap / std::max(gap, scale);
}

}  // namespace

CallIndex Profile::indexOf(const CallKey& key) const {
  const auto found = byKey.find(key);
  return found == byKey.end() ? kNoCall : found->second;
}

const Call* Profile::find(const CallKey& key) const {
  const CallIndex index = indexOf(key);
  return index == kNoCall ? nullptr : &calls[index];
}

bool Profile::usesLowPrecision() const { return std::ranges::any_of(calls, &Call::touchesLowPrecision); }

std::vector<bool> Profile::downstreamOf(const std::vector<CallIndex>& sources) const {
  std::vector<bool> reached(calls.size());
  for (const CallIndex source : sources) reached[source] = true;
  const auto isReached = [&](const Read& read) { return read.producer != kNoCall && reached[read.producer]; };
  for (size_t i = 0; i < calls.size(); ++i) reached[i] = reached[i] || std::ranges::any_of(calls[i].reads, isReached);
  return reached;
}

std::vector<bool> Profile::feedsOutputs() const {
  std::vector<bool> isUsed(calls.size());
  for (const CallIndex output : outputs) {
    if (output != kNoCall) isUsed[output] = true;
  }
  for (size_t i = calls.size(); i-- > 0;) {
    for (const Read& read : calls[i].reads) {
      if (read.producer != kNoCall && isUsed[i] && !calls[i].givesNumber) isUsed[read.producer] = true;
    }
  }
  return isUsed;
}

std::vector<double> errorsOf(const Profile& profile, const Profile& shadow) {
  std::vector<double> errors;
  errors.reserve(profile.calls.size());
  for (const Call& call : profile.calls) {
    const Call* exact = shadow.find(call.key);
    errors.push_back(exact != nullptr ? errorOf(call, *exact) : 1);
  }
  return errors;
}

double inheritedError(const Call& call, const std::vector<double>& errors) {
  double inherited = 0;
  for (const Read& read : call.reads) {
    if (read.producer != kNoCall) inherited = std::max(inherited, errors[read.producer]);
  }
  return inherited;
}

std::vector<CallIndex> readersOf(const Graph& graph, const Profile& profile, SiteId leaf) {
  const auto isLeaf = [&](const Read& read) { return read.value != kNone && graph.values[read.value].site == leaf; };
  std::vector<CallIndex> readers;
  for (CallIndex i = 0; i < profile.calls.size(); ++i) {
    if (std::ranges::any_of(profile.calls[i].reads, isLeaf)) readers.push_back(i);
  }
  return readers;
}

}  // namespace hookscope::diagnosis
