#include <algorithm>
#include <cmath>

#include "app/commands/commands.h"
#include "app/commands/model_loading.h"
#include "app/commands/terminal.h"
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
  say("{} is {:.6g} without hook \"{}\"", sweep.value, sweep.baseline, sweep.hook);
  if (sweep.other) say(", and {:.6g} in the other run", *sweep.other);
  say(".\n{:{}}  {:>12}  {:>10}\n", "", width, "value", "effect");
  for (const SweepPoint& point : sweep.points) {
    if (!point.value) {
      say("{:{}}  {}\n", point.label, width, point.failure);
      continue;
    }
    const double effect = *point.value - sweep.baseline;
    const double share = std::isfinite(effect) && largest > 0 ? std::abs(effect) / largest : 0;
    say("{:{}}  {:12.6g}  {:+10.3g}  {}\n", point.label, width, *point.value, effect,
        std::string(std::lround(share * kLongestBar), effect < 0 ? '-' : '+'));
  }
  const SweepPoint* const strongest = sweep.strongest();
  say("{}.\n", strongest != nullptr ? "The largest effect is at " + strongest->label : "No site has an effect");
}

}  // namespace

int sweep(const Path& sessionFile, const std::string& hook, const std::string& value, const Path& out) {
  const Session session = openSession(sessionFile);
  const std::shared_ptr<const Model> model = loadAndCheckModel(session);
  createFolder(out);
  const Sweep result = sweepHook(model, session, hook, value);
  writeSweep(result, out);
  printSummary(result);
  say("wrote {}\n", (out / "report.json").string());
  return kDone;
}

}  // namespace hookscope::commands
