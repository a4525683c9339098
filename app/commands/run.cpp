#include <algorithm>

#include "app/commands/commands.h"
#include "app/commands/model_loading.h"
#include "core/base/stopwatch.h"
#include "core/engine/engine.h"
#include "core/handover/junit.h"
#include "core/trace/report.h"

namespace hookscope::commands {
namespace {

constexpr const char* kJunit = "junit.xml";

void printSummary(const Trace& trace, const Path& out) {
  const ResultEvent& result = *trace.result();
  fmt::print("{} ops in {:.3f} s", result.opsRun, result.forwardSeconds);
  if (result.loss) fmt::print(", loss {:.6g}, backward in {:.3f} s", *result.loss, result.backwardSeconds);
  fmt::print("\n");
  const std::vector<StepEvent>& steps = trace.steps();
  if (!steps.empty() && steps.front().token) {
    fmt::print("generated {} token{}:\n", steps.size(), steps.size() == 1 ? "" : "s");
    for (const StepEvent& step : steps) fmt::print("{}", step.tokenText);
    fmt::print("\n");
  }
  if (!steps.empty() && steps.front().hasLoss) {
    fmt::print("{} steps, loss from {:.6g} to {:.6g}, {} skipped\n", steps.size(), steps.front().loss,
               steps.back().loss, std::ranges::count(steps, true, &StepEvent::skipped));
  }
  fmt::print("{}", describeOutputs(result));
  for (const HookSummary& hook : trace.hookSummaries()) {
    const int calls = trace.callsOf(hook.hook);
    fmt::print("hook {}: {} call{} at {} site{}\n", hook.name, calls, calls == 1 ? "" : "s", hook.sites,
               hook.sites == 1 ? "" : "s");
  }
  for (const PauseEvent* pause : trace.pauses()) {
    fmt::print("hook {}: pause_if held at {}, call {}\n", pause->hook, trace.sites()[pause->place.site].label(),
               pause->place.call);
  }
  fmt::print("wrote {} and {}\n", (out / "report.json").string(), (out / "tensors.npz").string());
}

int runSession(const Session& session, const Stopwatch& loading, const Path& out, int repeats, bool withHistograms) {
  const std::shared_ptr<const Model> model = loadAndCheckModel(session);
  Engine engine(model);
  ReportTimes times{.load = loading.seconds()};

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

  for (const std::string& warning : trace->result()->warnings) fmt::print(stderr, "warning: {}\n", warning);
  int status = kDone;
  for (const ExpectationResult& expectation : trace->result()->expectations) {
    if (expectation.passed) continue;
    fmt::print(stderr, "{}: expected {}, which does not hold\n", session.file.string(), expectation.that);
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
    fmt::print(stderr, "warning: {}\n", problem.what());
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
