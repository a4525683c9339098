#include "app/commands/commands.h"
#include "app/commands/model_loading.h"
#include "app/commands/terminal.h"
#include "core/analysis/diagnose/diagnosis_report.h"
#include "core/base/stopwatch.h"
#include "core/handover/report/report.h"

namespace hookscope::commands {

int diagnose(const Path& sessionFile, const Path& out) {
  const Stopwatch loading;
  const Session session = openSession(sessionFile);
  const std::shared_ptr<const Model> model = loadAndCheckModel(session);
  ReportTimes times{.load = loading.seconds()};
  createFolder(out);

  const DiagnosedRun run = hookscope::diagnose(model, session).value();
  const Diagnosis& diagnosis = run.diagnosis;
  if (const ResultEvent* result = run.trace.result()) {
    times.forward = {result->forwardSeconds};
    times.backward = {result->backwardSeconds};
    for (const std::string& warning : result->warnings) sayAside("warning: {}", warning);
  }
  say("{}", summaryOf(diagnosis, model->sites()));

  const Path fixed = out / "fixed.hooks.toml";
  if (diagnosis.fixed) {
    saveSession(*diagnosis.fixed, fixed);
    say("wrote {}\n", fixed.string());
  } else if (std::error_code ignored; !std::filesystem::equivalent(fixed, sessionFile, ignored)) {
    std::filesystem::remove(fixed, ignored);  // An earlier diagnosis's fix would pass for this one's.
  }
  writeDiagnosisReport(model, session, diagnosis, out / "report.html");
  writeReport(run, times, out);
  say("wrote report.html, report.json and tensors.npz in {}\n", out.string());
  return diagnosis.verdict.passed ? kDone : kCheckFailed;
}

}  // namespace hookscope::commands
