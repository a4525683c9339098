#include "ui/state/workspace.h"

#include <algorithm>
#include <utility>

#include "core/base/threads.h"
#include "core/engine/engine.h"
#include "core/formats/load_model.h"
#include "core/live/discovery.h"
#include "core/session/session_file.h"
#include "ui/state/job_controller.h"

namespace hookscope::ui {
namespace {

/// Long enough that typing a word starts one run.
constexpr int kEditDelayMilliseconds = 300;
/// Longer for a job, where a number that is half typed would change a step that cannot be run again.
constexpr int kJobEditDelayMilliseconds = 800;

/// State-dict hooks act only on saving, so changing one is no reason to train again.
std::vector<HookSpec> runningHooks(const Session& session) {
  std::vector<HookSpec> hooks = session.hooks;
  std::erase_if(hooks, [](const HookSpec& hook) { return hook.kind == HookKind::StateDict; });
  return hooks;
}

HookMarks marksOf(const Session& session, const SessionCheck& check) {
  HookMarks marks;
  for (const HookSpec& hook : session.hooks) {
    const HookCheck& checked = check.hooks.at(hook.id);
    const HookMark mark{hook.id, hook.kind, hook.enabled && !checked.error, !hook.edit.empty(), !hook.pauseIf.empty()};
    for (const SiteId site : checked.sites) marks[site].push_back(mark);
  }
  return marks;
}

}  // namespace

Workspace::Workspace()
    : job_(std::make_shared<JobController>(view_, runs_)),
      openJob_([this](const QString& cause) { refuse(Error(cause.toStdString()), false); }),
      agreementJob_([this](const QString& cause) { setAgreement({.obstacle = cause.toStdString()}); }) {
  editDelay_.setSingleShot(true);
  connectJob();
  connect(&editDelay_, &QTimer::timeout, this, &Workspace::followEdit);
  connect(&document_, &SessionDocument::changed, this, &Workspace::recheck);
  connect(&runs_, &RunController::finished, this, &Workspace::measureAgreementOnce);
  connect(&runs_, &RunController::paused, this, &Workspace::measureAgreementOnce);
  connect(&modelWatcher_, &QFileSystemWatcher::fileChanged, this, [this] {
    if (weightsWereOverwritten()) runs_.cancel();
    emit modelChangedOnDisk();
  });
}

Workspace::~Workspace() {
  if (agreementControl_) agreementControl_->cancel();
  runs_.cancel();
}

void Workspace::connectJob() {
  connect(job_.get(), &JobController::answered, this,
          [this](const JobController::Snapshot& job) { adopt(job->model, sessionOf(*job), job); });
  connect(job_.get(), &JobController::refused, this, [this](const Error& cause) { refuse(cause, false); });
  connect(job_.get(), &JobController::recordingRead, this, [this] {
    if (document_.history().count() == 0) document_.reset(sessionOf(*view_.job()));
    job_->setHooks(check_.runnable.hooks);
  });
}

void Workspace::open(const Path& file, Opening opening) {
  if (live::isJobPath(file)) {
    openJob_.cancel();
    fileBeingOpened_ = file;
    if (const auto cause = errorOf([&] { job_->open(file); })) return refuse(*cause, false);
    emit activityChanged();
    return;
  }
  read(file, [this, file, opening, isJob = view_.isJob()]() -> LatestJob::Delivery {
    const Session session = openSession(file);
    if (isJob && session.model.empty()) {
      // A session without a model was saved from a job, and its hooks go on the one that is open.
      return [this, hooks = session.hooks] {
        fileBeingOpened_.clear();
        document_.edit(tr("Open hooks"), [&](Session& present) { present.hooks = hooks; });
        emit activityChanged();
      };
    }
    const auto model = loadModelOf(session);
    if (opening == Opening::Strict) {
      if (const auto cause = errorOf([&] { checkSession(*model, session); })) {
        return [this, cause] { refuse(*cause, true); };
      }
    }
    return [this, model, session] { adopt(model, session); };
  });
}

void Workspace::reloadModel() {
  if (view_.isJob()) return open(Path(model()->path));
  read(session().model, [this, file = session().model]() -> LatestJob::Delivery {
    return [this, model = loadModel(file)] { adopt(model, std::nullopt); };
  });
}

void Workspace::read(const Path& file, std::function<LatestJob::Delivery()> work) {
  job_->cancelOpening();
  fileBeingOpened_ = file;
  openJob_.start([this, work = std::move(work)]() -> LatestJob::Delivery {
    try {
      return work();
    } catch (const Error& cause) {
      return [this, cause] { refuse(cause, false); };
    }
  });
  emit activityChanged();
}

void Workspace::adopt(std::shared_ptr<const Model> model, std::optional<Session> session,
                      std::shared_ptr<const live::JobSnapshot> job) {
  const Path file = std::exchange(fileBeingOpened_, {});
  if (session && document_.isModified() && mayDiscard_) {
    emit activityChanged();
    if (!mayDiscard_()) return;
    // The prompt has just saved over what was read.
    if (!document_.isModified() && session->file == this->session().file) return open(file, Opening::ToMend);
  }
  if (agreementControl_) std::exchange(agreementControl_, nullptr)->cancel();
  agreementJob_.cancel();
  agreement_.reset();
  // Whoever hears of the new model must not find the old one's sites here.
  for (auto& [id, hook] : check_.hooks) hook.sites.clear();

  job_->close();
  editDelay_.setInterval(job ? kJobEditDelayMilliseconds : kEditDelayMilliseconds);
  view_.setModel(std::move(model), std::move(job));
  if (session) {
    document_.reset(std::move(*session));
  } else {
    recheck();
  }
  if (!modelWatcher_.files().isEmpty()) modelWatcher_.removePaths(modelWatcher_.files());
  for (const auto& mapped : this->model()->files)
    modelWatcher_.addPath(QString::fromStdString(mapped->path().string()));

  // Panels have something to show from the start: the first hook's site, or else the whole model.
  const std::vector<HookSpec>& hooks = this->session().hooks;
  const std::vector<SiteId> hooked = hooks.empty() ? std::vector<SiteId>() : check_.hooks.at(hooks.front().id).sites;
  view_.select({hooked.empty() ? kRootSite : hooked.front()});
  if (view_.isJob()) job_->follow(check_.runnable.hooks);
  emit opened();
  emit activityChanged();
  run();
}

void Workspace::refuse(const Error& cause, bool canBeMended) {
  const Path file = std::exchange(fileBeingOpened_, {});
  emit activityChanged();
  emit openFailed(file, cause, canBeMended);
}

bool Workspace::isSettled() const {
  return fileBeingOpened_.empty() && !isMeasuringAgreement() && !editDelay_.isActive() &&
         (view_.isJob() ? !job_->isBusy() : runs_.state() != RunController::State::Running);
}

void Workspace::recheck() {
  check_ = checkParts(model()->graph, session());
  view_.setHookMarks(marksOf(session(), check_));
  emit sessionChanged();
  // A paused run hears at once, so that the next step has the new hooks.
  const Session* last = runs_.lastSession();
  if (view_.isJob() && runs_.isStepping()) {
    job_->setHooks(check_.runnable.hooks);
  } else if (runs_.isStepping() && haveSameSetup(*last, check_.runnable)) {
    if (last->hooks != check_.runnable.hooks) runs_.setHooks(check_.runnable.hooks);
  } else if (runsAfterEdits_) {
    editDelay_.start();
  }
}

bool Workspace::hasRunThisSession() const {
  const Session* last = runs_.lastSession();
  return last && !view_.isJob() && haveSameSetup(*last, check_.runnable) &&
         runningHooks(*last) == runningHooks(check_.runnable);
}

bool Workspace::showsCurrentRun() const { return runs_.state() == RunController::State::Idle && hasRunThisSession(); }

void Workspace::followEdit() {
  if (!hasRunThisSession()) run();
}

void Workspace::setRunsAfterEdits(bool runs) {
  runsAfterEdits_ = runs;
  if (runs && model()) editDelay_.start();
}

void Workspace::run(RunController::Stop stop) {
  editDelay_.stop();
  if (!model()) return;
  if (view_.isJob()) return job_->setHooks(check_.runnable.hooks);
  if (weightsWereOverwritten()) {
    // The old graph with the new file's bytes would give numbers that belong to neither.
    if (fileBeingOpened_.empty()) reloadModel();
    return;
  }
  runs_.start(check_.runnable, ignoresBreakpoints_ ? RunController::Stop::Never : stop);
}

void Workspace::runBackward(RunController::Stop stop) {
  if (!hasRunnableModel()) return;
  if (!session().backward) {
    document_.edit(tr("Set a loss"),
                   [&](Session& session) { session.backward = {.loss = defaultLoss(model()->graph)}; });
  }
  run(stop);
}

void Workspace::cancel() {
  editDelay_.stop();
  // Giving up on a file is no reason to leave the job that is open.
  if (!view_.isJob() || fileBeingOpened_.empty()) runs_.cancel();
  job_->cancelOpening();
  openJob_.cancel();
  fileBeingOpened_.clear();
  emit activityChanged();
}

void Workspace::attach(Attachment attachment, SiteId site, const std::string& at) {
  const size_t hooksBefore = session().hooks.size();
  const QString label = attachment == Attachment::Float32      ? tr("Keep in float32")
                        : attachment == Attachment::Breakpoint ? tr("Toggle breakpoint")
                                                               : tr("Attach hook");
  document_.edit(label, [&](Session& session) {
    ui::attach(session, model()->graph, attachment, model()->sites()[site], at);
    if (view_.isJob()) session.backward.reset();  // A job has a loss of its own.
  });
  if (session().hooks.size() > hooksBefore) emit hookAttached(session().hooks.back().id);
}

void Workspace::measureAgreementOnce() {
  if (agreementControl_ || view_.isJob()) return;
  agreementControl_ = std::make_shared<RunControl>();
  agreementJob_.start([this, model = view_.model(), control = agreementControl_]() -> LatestJob::Delivery {
    adoptThreadCount();
    return [this, agreement = measureAgreement(model, control)] { setAgreement(agreement); };
  });
  emit activityChanged();
}

void Workspace::setAgreement(Agreement agreement) {
  agreement_ = std::move(agreement);
  emit activityChanged();
}

bool Workspace::weightsWereOverwritten() const {
  return std::ranges::any_of(model()->files, [](const auto& file) { return file->changedOnDisk(); });
}

}  // namespace hookscope::ui
