#pragma once

#include <QFileSystemWatcher>
#include <QObject>
#include <QTimer>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/engine/agreement.h"
#include "ui/state/run_controller.h"
#include "ui/state/session_check.h"
#include "ui/state/session_document.h"
#include "ui/state/session_edits.h"
#include "ui/state/view_state.h"
#include "ui/widgets/latest_job.h"

namespace hookscope::ui {

class JobController;

/// One open model with its session and runs. It opens files, and runs the session again when it changes.
class Workspace : public QObject {
  Q_OBJECT

 public:
  enum class Opening : uint8_t {
    Strict,
    /// Even if hooks or inputs do not fit the model, so that they can be mended in the window.
    ToMend,
  };

  Workspace();
  ~Workspace() override;

  ViewState& view() { return view_; }
  SessionDocument& document() { return document_; }
  RunController& runs() { return runs_; }
  const Session& session() const { return document_.session(); }
  JobController& job() { return *job_; }
  /// Null until one is open. A job has one too, with nothing but sites.
  const Model* model() const { return view_.model().get(); }
  /// False while nothing, a job, a recording or a bundle without its model is open. Whatever needs the graph, weights
  /// or engine asks this.
  bool hasRunnableModel() const { return model() != nullptr && !view_.isJob() && !model()->graph.main.steps.empty(); }
  /// The session with the selection, the panels on show and the open model's fingerprint.
  Session sessionToSave() const;
  void setPanelsOnShow(std::vector<std::string> names) { panelsOnShow_ = std::move(names); }
  /// Empty unless the model can be run.
  const std::string& fingerprint() const { return fingerprint_; }
  const SessionCheck& check() const { return check_; }
  /// Empty until it has been measured.
  const std::optional<Agreement>& agreement() const { return agreement_; }

  /// In the background. Nothing changes unless it ends in opened().
  void open(const Path& file, Opening opening = Opening::Strict);
  /// Likewise, on another model than the one that the session names. That counts as an edit.
  void openOn(const Path& file, const Path& model);
  /// Asked once a file has been read, if it would replace unsaved changes.
  void setDiscardPrompt(std::function<bool()> mayDiscard) { mayDiscard_ = std::move(mayDiscard); }
  /// Reads the model again and keeps the session.
  void reloadModel();
  /// The file that is being read, or empty.
  const Path& fileBeingOpened() const { return fileBeingOpened_; }
  bool isMeasuringAgreement() const { return agreementControl_ && !agreement_; }
  /// Nothing is being read, run or measured, and no run is about to start.
  bool isSettled() const;
  /// The trace is that of an ended run of the session as it now stands.
  bool showsCurrentRun() const;

  void run(RunController::Stop stop = RunController::Stop::AtBreakpoints);
  /// Sets a loss first if there is none.
  void runBackward(RunController::Stop stop = RunController::Stop::AtBreakpoints);
  void cancel();
  void setRunsAfterEdits(bool runs);
  void setIgnoresBreakpoints(bool ignores) { ignoresBreakpoints_ = ignores; }

  void attach(Attachment attachment, SiteId site, const std::string& at);

 signals:
  void opened();
  /// With `canBeMended`, opening it as Opening::ToMend would work.
  void openFailed(const hookscope::Path& file, const hookscope::Error& error, bool canBeMended);
  /// The session, and check() with it.
  void sessionChanged();
  void hookAttached(hookscope::HookId hook);
  /// Opening or measuring began or ended.
  void activityChanged();
  void modelChangedOnDisk();
  /// After openFailed(), if the session's model is not where it says.
  void modelNotFound(const hookscope::Path& file, const hookscope::Path& model);
  /// After opened(): the session was saved with these panels on show.
  void panelsAskedFor(const std::vector<std::string>& names);

 private:
  void read(const Path& file, std::function<LatestJob::Delivery()> work);
  void adopt(std::shared_ptr<const Model> model, std::optional<Session> session,
             std::shared_ptr<const live::JobSnapshot> job = nullptr);
  /// What a file came to, off the UI thread.
  struct Loaded;
  LatestJob::Delivery load(const Session& session, Opening opening, const Path& otherModel);
  void adopt(Loaded loaded);
  void showView(const ViewSpec& view);
  void connectJob();
  void refuse(const Error& cause, bool canBeMended);
  void recheck();
  bool hasRunThisSession() const;
  void followEdit();
  void measureAgreementOnce();
  void setAgreement(Agreement agreement);
  bool weightsWereOverwritten() const;

  ViewState view_;
  SessionDocument document_;
  RunController runs_{view_};
  std::shared_ptr<JobController> job_;
  SessionCheck check_;
  std::optional<Agreement> agreement_;
  std::string fingerprint_;
  std::vector<std::string> panelsOnShow_;

  Path fileBeingOpened_;
  std::function<bool()> mayDiscard_;
  bool runsAfterEdits_ = true;
  bool ignoresBreakpoints_ = false;
  QTimer editDelay_;
  QFileSystemWatcher modelWatcher_;
  std::shared_ptr<RunControl> agreementControl_;
  LatestJob openJob_;
  LatestJob agreementJob_;
};

}  // namespace hookscope::ui
