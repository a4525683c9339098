#include "ui/state/workspace.h"

#include <algorithm>
#include <utility>

#include "core/base/threads.h"
#include "core/engine/engine.h"
#include "core/formats/load_model.h"
#include "core/handover/bundle/bundle.h"
#include "core/live/discovery.h"
#include "core/session/bundle_file.h"
#include "core/session/fingerprint.h"
#include "core/session/session_file.h"
#include "core/session/session_source.h"
#include "ui/models/outline.h"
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

/// Panels have something to show from the start: the first hook's site, or else the whole model.
Selection firstSelection(const Session& session, const SessionCheck& check) {
  if (session.hooks.empty()) return {kRootSite};
  const std::vector<SiteId>& hooked = check.hooks.at(session.hooks.front().id).sites;
  return {hooked.empty() ? kRootSite : hooked.front()};
}

ViewSpec spell(const Selection& selection, const Model& model) {
  if (selection.site < 0 || selection.site >= std::ssize(model.sites())) return {};
  return {model.sites()[selection.site].label(), selection.call};
}

}  // namespace

struct Workspace::Loaded {
  std::shared_ptr<const Model> model;
  std::optional<Session> session;  ///< Empty keeps the one that is open.
  std::shared_ptr<const live::JobSnapshot> job;
  std::string fingerprint;
  std::vector<EventPtr> storedRun;  ///< Of a bundle without its model.
  bool isOnOtherModel = false;
  std::shared_ptr<const Outline> outline;  ///< Held until the panels ask for it, since a large one is slow to make.
};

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
    return load(session, opening, {});
  });
}

void Workspace::openOn(const Path& file, const Path& model) {
  read(file, [this, file, model] { return load(openSession(file), Opening::ToMend, model); });
}

LatestJob::Delivery Workspace::load(const Session& session, Opening opening, const Path& otherModel) {
  Loaded loaded{.session = session, .isOnOtherModel = !otherModel.empty() && otherModel != session.model};
  if (loaded.isOnOtherModel) loaded.session->model = otherModel;
  const Path& modelFile = loaded.session->model;
  if (const UnpackedBundle* bundle = bundleOf(session); bundle && bundle->lacks(modelFile)) {
    StoredRun run = storedRunOf(session);
    loaded.model = std::make_shared<const Model>(std::move(run.model));
    loaded.storedRun = std::move(run.events);
    return [this, loaded] { adopt(loaded); };
  }
  if (const auto cause = errorOf([&] { loaded.model = loadModelOf(*loaded.session); })) {
    std::error_code ignored;
    const bool hasMoved = !session.file.empty() && !modelFile.empty() && !exists(modelFile, ignored);
    return [this, cause, hasMoved, file = session.file, modelFile] {
      refuse(*cause, false);
      if (hasMoved) emit modelNotFound(file, modelFile);
    };
  }
  loaded.fingerprint = fingerprintOf(*loaded.model);
  loaded.outline = Outline::of(loaded.model);
  // On a changed model the session is not at fault, so what no longer fits is kept and marked.
  if (opening == Opening::Strict && !fingerprintsDiffer(session.fingerprint, loaded.fingerprint)) {
    if (const auto cause = errorOf([&] { checkSession(*loaded.model, session); })) {
      return [this, cause] { refuse(*cause, true); };
    }
  }
  return [this, loaded] { adopt(loaded); };
}

void Workspace::reloadModel() {
  if (view_.isJob()) return open(Path(model()->path));
  if (!hasRunnableModel()) return open(Path(session().file));
  read(session().model, [this, file = session().model]() -> LatestJob::Delivery {
    const auto model = loadModel(file);
    return
        [this, loaded = Loaded{.model = model, .fingerprint = fingerprintOf(*model), .outline = Outline::of(model)}] {
          adopt(loaded);
        };
  });
}

Session Workspace::sessionToSave() const {
  Session saved = session();
  const bool isAsOnOpening = view_.selection() == firstSelection(saved, check_);
  saved.view = isAsOnOpening ? ViewSpec() : spell(view_.selection(), *model());
  saved.view.panels = panelsOnShow_;
  if (!fingerprint_.empty()) saved.fingerprint = fingerprint_;
  return saved;
}

void Workspace::showView(const ViewSpec& view) {
  const SiteTree& sites = model()->sites();
  const auto saved = view.selection.empty() ? sites.end() : std::ranges::find(sites, view.selection, &Site::label);
  view_.select(saved == sites.end() ? firstSelection(session(), check_)
                                    : Selection{static_cast<SiteId>(saved - sites.begin()), view.call});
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
  adopt(Loaded{std::move(model), std::move(session), std::move(job)});
}

void Workspace::adopt(Loaded loaded) {
  std::optional<Session>& session = loaded.session;
  const Path file = std::exchange(fileBeingOpened_, {});
  if (session && document_.isModified() && mayDiscard_) {
    emit activityChanged();
    if (!mayDiscard_()) return;
    // The prompt has just saved over what was read.
    if (!document_.isModified() && session->file == this->session().file) {
      return loaded.isOnOtherModel ? openOn(file, session->model) : open(file, Opening::ToMend);
    }
  }
  const ViewSpec shown = session ? session->view : spell(view_.selection(), *model());
  if (agreementControl_) std::exchange(agreementControl_, nullptr)->cancel();
  agreementJob_.cancel();
  agreement_.reset();
  // Whoever hears of the new model must not find the old one's sites here.
  for (auto& [id, hook] : check_.hooks) hook.sites.clear();

  job_->close();
  editDelay_.setInterval(loaded.job ? kJobEditDelayMilliseconds : kEditDelayMilliseconds);
  fingerprint_ = std::move(loaded.fingerprint);
  view_.setModel(std::move(loaded.model), std::move(loaded.job));
  if (session) {
    document_.reset(std::move(*session));
    if (loaded.isOnOtherModel) document_.history().resetClean();
  } else {
    recheck();
  }
  if (!modelWatcher_.files().isEmpty()) modelWatcher_.removePaths(modelWatcher_.files());
  for (const auto& mapped : this->model()->files)
    modelWatcher_.addPath(QString::fromStdString(mapped->path().string()));

  if (!loaded.storedRun.empty()) {
    view_.beginRun(this->session().precision);
    view_.addEvents(loaded.storedRun);
  }
  showView(shown);
  if (view_.isJob()) job_->follow(check_.runnable.hooks);
  emit opened();
  if (!shown.panels.empty()) emit panelsAskedFor(shown.panels);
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
  if (!hasRunnableModel()) return;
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
