#include "ui/state/diagnosis_job.h"

#include <algorithm>

#include "core/analysis/diagnose/diagnose.h"
#include "core/base/threads.h"
#include "core/handover/report/report.h"
#include "core/handover/report/wording.h"

namespace hookscope::ui {
namespace {

/// Hooks that only watch change no number.
std::vector<HookSpec> editingHooks(const Session& session) {
  std::vector<HookSpec> hooks = session.hooks;
  std::erase_if(hooks, [](const HookSpec& hook) {
    return !hook.enabled || hook.edit.empty() || hook.kind == HookKind::StateDict;
  });
  return hooks;
}

bool computeTheSame(const Session& a, const Session& b) {
  return haveSameSetup(a, b) && editingHooks(a) == editingHooks(b);
}

/// Applying a fix moves its overrides to the end.
bool computeTheSameInAnyOrder(const Session& a, Session b) {
  if (std::ranges::is_permutation(a.precision.overrides, b.precision.overrides))
    b.precision.overrides = a.precision.overrides;
  return computeTheSame(a, b);
}

}  // namespace

DiagnosisJob::DiagnosisJob(Workspace& workspace, QObject* parent) : QObject(parent), workspace_(workspace) {
  worker_.setMaxThreadCount(1);
  connect(&workspace.view(), &ViewState::modelChanged, this, [this] {
    diagnosis_.reset();
    cancel();
    emit diagnosisChanged();
  });
}

DiagnosisJob::~DiagnosisJob() {
  stop_.request_stop();
  worker_.waitForDone();
}

void DiagnosisJob::start() {
  if (!workspace_.hasRunnableModel()) return;
  work(tr("Diagnosing"), tr("Could not diagnose the session"),
       [this, model = workspace_.view().model(),
        session = workspace_.check().runnable](const std::stop_token& stop) -> Delivery {
         const auto progress = [&](const std::string& stage, double fraction) {
           post(stop, [this, stage, fraction] { setProgress(QString::fromStdString(stage), fraction); });
         };
         std::optional<DiagnosedRun> run = diagnose(model, session, {.progress = progress, .stop = stop});
         if (!run) return [] {};
         return [this, session, found = std::make_shared<const Diagnosis>(std::move(run->diagnosis))] {
           diagnosis_ = found;
           diagnosed_ = session;
           emit diagnosisChanged();
         };
       });
}

void DiagnosisJob::saveReport(const Path& page) {
  if (!diagnosis_) return;
  work(tr("Writing the report"), tr("Could not save the report"),
       [this, model = workspace_.view().model(), session = diagnosed_, diagnosis = diagnosis_,
        page](const std::stop_token& stop) -> Delivery {
         writeDiagnosisReport(model, session, *diagnosis, page, stop);
         return [this, page] { emit reportSaved(page); };
       });
}

void DiagnosisJob::cancel() {
  stop_.request_stop();
  setProgress({}, 0);
}

void DiagnosisJob::work(const QString& stage, const QString& failure,
                        std::function<Delivery(const std::stop_token&)> work) {
  stop_.request_stop();
  stop_ = {};
  setProgress(stage, -1);
  worker_.start([this, failure, work = std::move(work), stop = stop_.get_token()] {
    if (stop.stop_requested()) return;
    adoptThreadCount();
    Delivery deliver;
    try {
      deliver = work(stop);
    } catch (const std::exception& cause) {
      deliver = [this, failure, why = QString::fromUtf8(cause.what())] { emit failed(failure, why); };
    }
    post(stop, [this, deliver] {
      setProgress({}, 0);
      deliver();
    });
  });
}

void DiagnosisJob::post(const std::stop_token& stop, Delivery deliver) {
  const auto deliverIfWanted = [stop, deliver = std::move(deliver)] {
    if (!stop.stop_requested()) deliver();
  };
  QMetaObject::invokeMethod(this, deliverIfWanted, Qt::QueuedConnection);
}

void DiagnosisJob::setProgress(const QString& stage, double fraction) {
  stage_ = stage;
  fraction_ = fraction;
  emit progressed();
}

DiagnosisJob::Standing DiagnosisJob::standing() const {
  const Session& open = workspace_.check().runnable;
  if (!diagnosis_ || computeTheSame(open, diagnosed_)) return Standing::Same;
  Session fixed = diagnosed_;
  for (const Finding& finding : diagnosis_->findings) {
    for (const Fix* fix : fixesOf(finding)) {
      if (isApplied(*fix)) fix->applyTo(fixed);
    }
  }
  return computeTheSameInAnyOrder(open, fixed) ? Standing::Fixed : Standing::Stale;
}

bool DiagnosisJob::isApplied(const Fix& fix) const {
  Session fixed = workspace_.session();
  fix.applyTo(fixed);
  return computeTheSameInAnyOrder(workspace_.session(), fixed);
}

bool DiagnosisJob::needsItsFix(const Finding& finding) const {
  return finding.fix && std::ranges::none_of(fixesOf(finding), [this](const Fix* fix) { return isApplied(*fix); });
}

bool DiagnosisJob::hasFixToApply() const {
  return diagnosis_ &&
         std::ranges::any_of(diagnosis_->findings, [this](const Finding& one) { return needsItsFix(one); });
}

void DiagnosisJob::apply(const Fix& fix) {
  workspace_.document().edit(tr("Apply the fix"), [&](Session& session) { fix.applyTo(session); });
}

void DiagnosisJob::applyAll() {
  if (!diagnosis_) return;
  workspace_.document().edit(tr("Apply all fixes"), [this](Session& session) {
    for (const Finding& finding : diagnosis_->findings) {
      if (needsItsFix(finding)) finding.fix->applyTo(session);
    }
  });
}

}  // namespace hookscope::ui
