#include "ui/models/notices.h"

#include <algorithm>

#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

using Level = Notice::Level;

void addOfModel(std::vector<Notice>& notices, const Model& model) {
  const auto addOps = [&](const auto& ops, Level level, const QString& text) {
    for (const auto& [type, sites] : ops) {
      notices.push_back({level, text.arg(toQt(type), formatCount(std::ssize(sites), "op")), sites.front()});
    }
  };
  addOps(unknownOps(model.graph), Level::Error, QObject::tr("Hookscope cannot run %1 (%2). A run stops there."));
  addOps(opsWithoutGradient(model.graph), Level::Note,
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

}  // namespace

QString describe(const Agreement& agreement) {
  const QString framework = agreement.framework.empty() ? QObject::tr("its framework") : toQt(agreement.framework);
  if (!agreement.outputs) return QObject::tr("Not compared with %1").arg(framework);
  const QString gradients = agreement.gradients ? formatNumber(*agreement.gradients, 1) : QObject::tr("not compared");
  return (agreement.isClose() ? QObject::tr("Agrees with %1: outputs %2, gradients %3")
                              : QObject::tr("Differs from %1: outputs %2, gradients %3"))
      .arg(framework, formatNumber(*agreement.outputs, 1), gradients);
}

std::vector<Notice> gatherNotices(Workspace& workspace) {
  std::vector<Notice> notices;
  if (!workspace.model()) return notices;
  addOfRun(notices, *workspace.view().trace());
  addOfSession(notices, workspace.session(), workspace.check());
  addOfModel(notices, *workspace.model());
  if (const std::optional<Agreement>& agreement = workspace.agreement()) {
    const Level level = !agreement->isClose() ? Level::Error : agreement->outputs ? Level::Passed : Level::Note;
    notices.push_back({level, (describe(*agreement) + ". " + toQt(agreement->obstacle)).trimmed()});
  }
  std::stable_sort(notices.begin(), notices.end(), [](const Notice& a, const Notice& b) { return a.level < b.level; });
  return notices;
}

}  // namespace hookscope::ui
