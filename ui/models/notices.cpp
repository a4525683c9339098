#include "ui/models/notices.h"

#include <algorithm>

#include "ui/models/job_text.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

using Level = Notice::Level;

void addOfModel(std::vector<Notice>& notices, const Model& model, bool hasBackward) {
  const auto addOps = [&](const auto& ops, Level level, const QString& text) {
    for (const auto& [type, sites] : ops) {
      notices.push_back({level, text.arg(toQt(type), formatCount(std::ssize(sites), "op")), sites.front()});
    }
  };
  addOps(unknownOps(model.graph), Level::Error, QObject::tr("Hookscope cannot run %1 (%2). A run stops there."));
  addOps(opsWithoutGradient(model.graph), hasBackward ? Level::Warning : Level::Note,
         QObject::tr("Hookscope has no gradient for %1 (%2). A backward pass that reaches it stops there."));
  for (const ModelNote& note : model.notes) notices.push_back({Level::Note, toQt(note.text), note.site});
}

void addOfSession(std::vector<Notice>& notices, const Session& session, const SessionCheck& check) {
  const auto addLeftOut = [&](const QString& part, const std::optional<Error>& error, HookId hook = 0) {
    if (!error) return;
    notices.push_back(
        {Level::Warning, QObject::tr("%1 is left out of the run: %2").arg(part, describe(*error)), kNoSite, hook});
  };
  for (const HookSpec& hook : session.hooks) {
    addLeftOut(QObject::tr("Hook \"%1\"").arg(toQt(hook.name)), check.hooks.at(hook.id).error, hook.id);
  }
  addLeftOut(QObject::tr("The backward pass"), check.loss);
  addLeftOut(QObject::tr("The list of kept gradients"), check.keep);
  if (session.train && !check.runnable.train) addLeftOut(QObject::tr("Training"), Error("it needs a loss"));
  for (const auto& error : check.overrides) addLeftOut(QObject::tr("An override"), error);
  for (const auto& error : check.expectations) addLeftOut(QObject::tr("An expectation"), error);
}

void addOfRun(std::vector<Notice>& notices, const Trace& trace) {
  if (const FailureEvent* failure = trace.failure()) {
    notices.push_back({Level::Error, describe(failure->error), failure->place ? failure->place->site : kNoSite});
  }
  const ResultEvent* result = trace.result();
  if (!result) return;
  for (size_t i = 0; i < result->outputs.size(); ++i) {
    const Statistics& values = result->outputs[i].statistics;
    if (values.finite() == values.count) continue;
    const QString text = QObject::tr("Output %1 has %2 NaN and %3 infinite values among %4.");
    notices.push_back({Level::Warning,
                       text.arg(i).arg(formatCount(values.nan), formatCount(values.inf), formatCount(values.count)),
                       kRootSite});
  }
  for (const std::string& warning : result->warnings) notices.push_back({Level::Warning, toQt(warning)});
  for (const auto& [that, passed] : result->expectations) {
    const QString text = passed ? QObject::tr("Expectation held: %1") : QObject::tr("Expectation failed: %1");
    notices.push_back({passed ? Level::Passed : Level::Error, text.arg(toQt(that)), kRootSite});
  }
}

void addOfJob(std::vector<Notice>& notices, const live::JobSnapshot& job, const Session& session) {
  if (job.failure) notices.push_back({Level::Error, describe(*job.failure)});
  if (const std::vector<int> ranks = job.firstWrongRanks(); !ranks.empty()) {
    const live::Fault& fault = *job.ranks.at(ranks.front()).fault;
    notices.push_back({Level::Error, (firstFaultOf(job) + ".\n" + toQt(fault.message)).trimmed(), fault.site});
  }
  for (const HookSpec& hook : session.hooks) {
    if (const std::optional<Error> error = job.errorOf(hook)) {
      const QString text =
          QObject::tr("The job has switched hook \"%1\" off: %2").arg(toQt(hook.name), describe(*error));
      notices.push_back({Level::Warning, text, kNoSite, hook.id});
    }
  }
  for (const std::string& note : job.notes) notices.push_back({Level::Note, toQt(note)});
}

}  // namespace

Notice::Level levelOf(const Agreement& agreement) {
  if (agreement.isClose()) return agreement.outputs ? Level::Passed : Level::Note;
  constexpr double kMostThatKinksExplain = 0.1;
  const bool isKink = agreement.outputs.value_or(0) <= Agreement::kOutputTolerance &&
                      agreement.gradients.value_or(0) <= kMostThatKinksExplain;
  return isKink ? Level::Note : Level::Error;
}

QString remarkOn(const Agreement& agreement) {
  if (agreement.isClose() || levelOf(agreement) == Level::Error) return toQt(agreement.obstacle);
  return QObject::tr(
      "Gradients can differ this much without a fault, where a few inputs of a ReLU round to the other side of zero.");
}

QString describe(const Agreement& agreement) {
  const QString framework = agreement.framework.empty() ? QObject::tr("its framework") : toQt(agreement.framework);
  if (!agreement.outputs) return QObject::tr("Not compared with %1").arg(framework);
  const QString gradients = agreement.gradients ? formatNumber(*agreement.gradients, 1) : QObject::tr("not compared");
  const char* verdict = agreement.isClose()                  ? "Agrees with"
                        : levelOf(agreement) == Level::Error ? "Differs from"
                                                             : "Compared with";
  return QObject::tr("%1 %2: outputs %3, gradients %4")
      .arg(verdict, framework, formatNumber(*agreement.outputs, 1), gradients);
}

std::vector<Notice> gatherNotices(Workspace& workspace) {
  std::vector<Notice> notices;
  if (!workspace.model()) return notices;
  addOfRun(notices, *workspace.view().trace());
  if (const auto& job = workspace.view().job()) addOfJob(notices, *job, workspace.session());
  addOfSession(notices, workspace.session(), workspace.check());
  addOfModel(notices, *workspace.model(), workspace.session().backward.has_value());
  if (const std::optional<Agreement>& agreement = workspace.agreement()) {
    notices.push_back({levelOf(*agreement), (describe(*agreement) + ". " + remarkOn(*agreement)).trimmed()});
  }
  std::stable_sort(notices.begin(), notices.end(), [](const Notice& a, const Notice& b) { return a.level < b.level; });
  return notices;
}

}  // namespace hookscope::ui
