#include <algorithm>

#include "app/commands/commands.h"
#include "app/commands/model_loading.h"
#include "app/commands/terminal.h"
#include "core/base/stopwatch.h"
#include "core/engine/engine.h"
#include "core/handover/junit.h"
#include "core/trace/report.h"

namespace hookscope::commands {
namespace {

constexpr const char* kJunit = "junit.xml";

void printSummary(const Trace& trace, const Path& out) {
  const ResultEvent& result = *trace.result();
  say("{} ops in {:.3f} s", result.opsRun, result.forwardSeconds);
  if (result.loss) say(", loss {:.6g}, backward in {:.3f} s", *result.loss, result.backwardSeconds);
  say("\n");
  const std::vector<StepEvent>& steps = trace.steps();
  if (!steps.empty() && steps.front().token) {
    say("generated {} token{}:\n", steps.size(), steps.size() == 1 ? "" : "s");
    for (const StepEvent& step : steps) say("{}", step.tokenText);
    say("\n");
  }
  if (!steps.empty() && steps.front().hasLoss) {
    say("{} steps, loss from {:.6g} to {:.6g}, {} skipped\n", steps.size(), steps.front().loss, steps.back().loss,
        std::ranges::count(steps, true, &StepEvent::skipped));
  }
  say("{}", describeOutputs(result));
  for (const HookSummary& hook : trace.hookSummaries()) {
    const int calls = trace.callsOf(hook.hook);
    say("hook {}: {} call{} at {} site{}\n", hook.name, calls, calls == 1 ? "" : "s", hook.sites,
        hook.sites == 1 ? "" : "s");
  }
  for (const PauseEvent* pause : trace.pauses()) {
    say("hook {}: pause_if held at {}, call {}\n", pause->hook, trace.sites()[pause->place.site].label(),
        pause->place.call);
  }
  say("wrote {} and {}\n", (out / "report.json").string(), (out / "tensors.npz").string());
}

int runSession(const Session& session, const Stopwatch& loading, const Path& out, int repeats, bool withHistograms) {
  const std::shared_ptr<const Model> model = loadAndCheckModel(session);
  Engine engine(model);
  ReportTimes times{.load = loading.seconds()};
  createFolder(out);

  std::optional<Trace> trace;
  for (int i = 0; i < repeats; ++i) {
    trace.reset();
    trace = engine.run(session, {.countsExponents = withHistograms});
    if (trace->failure() != nullptr) throw Error(trace->failure()->error);
    times.forward.push_back(trace->result()->forwardSeconds);
    times.backward.push_back(trace->result()->backwardSeconds);
  }
  writeReport(*trace, times, out);
  if (!session.expectations.empty()) writeFileAtomically(out / kJunit, junitOf(session, *trace->result()));
  printSummary(*trace, out);

  for (const std::string& warning : trace->result()->warnings) sayAside("warning: {}", warning);
  int status = kDone;
  for (const ExpectationResult& expectation : trace->result()->expectations) {
    if (expectation.passed) continue;
    sayAside("{}: expected {}, which does not hold", session.file.string(), expectation.that);
    status = kCheckFailed;
  }
  return status;
}

/// So that CI shows the checks as errors, and not as missing. The failure itself matters more than this file.
void reportFailure(const Session& session, const Error& failure, const Path& out) {
  try {
    createFolder(out);
    writeFileAtomically(out / kJunit, junitOf(session, failure));
  } catch (const Error& problem) {
    sayAside("warning: {}", problem.what());
  }
}

}  // namespace

int run(const Path& sessionFile, const Path& out, int repeats, bool withHistograms) {
  const Stopwatch loading;
  const Session session = openSession(sessionFile);
  try {
    return runSession(session, loading, out, repeats, withHistograms);
  } catch (const Error& failure) {
    if (!session.expectations.empty()) reportFailure(session, failure, out);
    throw;
  }
}

}  // namespace hookscope::commands
