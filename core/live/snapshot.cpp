#include "core/live/snapshot.h"

#include <algorithm>
#include <tuple>

namespace hookscope::live {

bool JobSnapshot::hasEnded() const {
  return !ranks.empty() && std::ranges::all_of(ranks, [](const auto& rank) { return rank.second.hasEnded; });
}

int64_t JobSnapshot::dropped() const {
  int64_t all = 0;
  for (const auto& [number, rank] : ranks) all += rank.dropped;
  return all;
}

std::vector<int> JobSnapshot::firstWrongRanks() const {
  const auto orderOf = [this](int rank) {
    const Fault& fault = *ranks.at(rank).fault;
    return std::tuple(fault.step, !fault.isOwn, fault.what);
  };
  std::vector<int> first;
  for (const auto& [number, rank] : ranks) {
    if (!rank.fault) continue;
    if (!first.empty() && orderOf(number) < orderOf(first.front())) first.clear();
    if (first.empty() || orderOf(number) == orderOf(first.front())) first.push_back(number);
  }
  return first;
}

std::optional<Error> JobSnapshot::errorOf(const HookSpec& hook) const {
  const auto gist = [](const HookSpec& spec) {
    return std::tie(spec.name, spec.kind, spec.at, spec.withKwargs, spec.when, spec.edit, spec.pauseIf);
  };
  const auto found = std::ranges::find_if(hooks, [&](const HookInForce& own) { return gist(own.spec) == gist(hook); });
  return found == hooks.end() ? std::nullopt : found->error;
}

}  // namespace hookscope::live
