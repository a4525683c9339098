#include "core/live/kept_steps.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace hookscope::live {
namespace {

size_t bytesOf(const KeptSteps::Step& step) {
  size_t bytes = 0;
  for (const KeptFrame& frame : step.frames) bytes += frame.bytes;
  return bytes;
}

}  // namespace

KeptSteps::Step& KeptSteps::add(int step, KeptFrame frame) {
  constexpr size_t kMostFrames = 64;
  Step& kept = steps_[step];
  if (kept.frames.size() == kMostFrames) return kept;
  bytes_ += frame.bytes;
  kept.frames.push_back(std::move(frame));
  return kept;
}

void KeptSteps::raise(int step, Worth worth) {
  const auto found = steps_.find(step);
  if (found != steps_.end()) found->second.worth = std::max(found->second.worth, worth);
}

void KeptSteps::thin(size_t budgetBytes, std::optional<int> spared) {
  if (bytes_ <= budgetBytes) return;
  // Steps with rounder numbers stay longer, which leaves the old ones evenly spaced.
  std::vector<std::tuple<Worth, int, int>> leastWantedFirst;
  size_t newer = 0;
  for (auto kept = steps_.rbegin(); kept != steps_.rend(); ++kept) {
    const auto& [number, step] = *kept;
    newer += bytesOf(step);
    if (kept == steps_.rbegin() || newer <= budgetBytes / 2 || step.worth == Worth::FirstFault || number == spared) {
      continue;
    }
    leastWantedFirst.emplace_back(step.worth, std::countr_zero(static_cast<unsigned>(number)), number);
  }
  std::ranges::sort(leastWantedFirst);
  for (const auto& [worth, roundness, number] : leastWantedFirst) {
    if (bytes_ <= budgetBytes / 8 * 7) break;
    bytes_ -= bytesOf(steps_.at(number));
    steps_.erase(number);
  }
}

std::optional<int> KeptSteps::nearest(int step, int direction) const {
  if (steps_.empty()) return std::nullopt;
  const auto after = steps_.lower_bound(step);
  if (after == steps_.end()) return steps_.rbegin()->first;
  if (after == steps_.begin() || after->first == step) return after->first;
  const int before = std::prev(after)->first;
  const bool takesEarlier = direction == 0 ? step - before <= after->first - step : direction < 0;
  return takesEarlier ? before : after->first;
}

}  // namespace hookscope::live
