#include <algorithm>
#include <cmath>

#include "app/commands/commands.h"
#include "app/commands/model_loading.h"
#include "core/analysis/compare/reports.h"

namespace hookscope::commands {
namespace {

using namespace hookscope::compare;

void printSummary(const Sweep& sweep) {
  constexpr double kLongestBar = 30;
  size_t width = 0;
  double largest = 0;
  for (const SweepPoint& point : sweep.points) {
    width = std::max(width, point.label.size());
    if (const double effect = point.value.value_or(NAN) - sweep.baseline; std::isfinite(effect))
      largest = std::max(largest, std::abs(effect));
  }
  fmt::print("{} is {:.6g} without hook \"{}\"", sweep.value, sweep.baseline, sweep.hook);
  if (sweep.other) fmt::print(", and {:.6g} in the other run", *sweep.other);
  fmt::print(".\n{:{}}  {:>12}  {:>10}\n", "", width, "value", "effect");
  for (const SweepPoint& point : sweep.points) {
    if (!point.value) {
      fmt::print("{:{}}  {}\n", point.label, width, point.failure);
      continue;
    }
    const double effect = *point.value - sweep.baseline;
    const double share = std::isfinite(effect) && largest > 0 ? std::abs(effect) / largest : 0;
    fmt::print("{:{}}  {:12.6g}  {:+10.3g}  {}\n", point.label, width, *point.value, effect,
               std::string(std::lround(share * kLongestBar), effect < 0 ? '-' : '+'));
  }
  const SweepPoint* const strongest = sweep.strongest();
  fmt::print("{}.\n", strongest != nullptr ? "The largest effect is at " + strongest->label : "No site has an effect");
}

}  // namespace

int sweep(const Path& sessionFile, const std::string& hook, const std::string& value, const Path& out) {
  const Session session = openSession(sessionFile);
  const Sweep result = sweepHook(loadAndCheckModel(session), session, hook, value);
  writeSweep(result, out);
  printSummary(result);
  fmt::print("wrote {}\n", (out / "report.json").string());
  return kDone;
}

}  // namespace hookscope::commands
