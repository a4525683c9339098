#pragma once

#include <QDeadlineTimer>
#include <QObject>
#include <QTimer>
#include <memory>
#include <vector>

#include "core/live/snapshot.h"
#include "ui/state/run_controller.h"

namespace hookscope::live {
class JobLink;
}

namespace hookscope::ui {

/// Shows a running job or a recording in the ViewState, one step of one rank at a time, and passes the window's
/// commands to the job. No call waits.
class JobController : public QObject {
  Q_OBJECT

 public:
  using Snapshot = std::shared_ptr<const live::JobSnapshot>;

  struct Watching {
    bool modules = true;
    bool valuesOfSelection = true;
    int every = 1;
  };

  JobController(ViewState& view, RunController& runs);
  ~JobController() override;

  /// Ends in answered() or refused(). What is open stays so meanwhile.
  void open(const Path& path);
  void cancelOpening();
  /// Takes up the job that has just answered, once the view holds its model. `hooks` are those that it has.
  void follow(std::vector<HookSpec> hooks);
  void close();

  /// Without a step it follows the newest. `direction` is that of live::Query.
  void show(int rank, std::optional<int> step, int direction = 0);
  /// Of the first rank that went wrong, if one did.
  void showFirstFault();
  const live::Query& query() const { return query_; }

  /// They count from the job's next step.
  void setHooks(const std::vector<HookSpec>& hooks);
  const Watching& watching() const { return watching_; }
  void setWatching(const Watching& watching);

  /// What was asked for is not on show yet.
  bool isBusy() const;

 signals:
  void answered(const hookscope::ui::JobController::Snapshot& job);
  void refused(const hookscope::Error& cause);
  /// A recording has been read to its present end.
  void recordingRead();
  void commandFailed(const hookscope::Error& cause);

 private:
  void poll();
  void pollOpening();
  void passCommands();
  void send(const std::function<std::string()>& encode);
  void sendWatch();
  void followSelection();
  void display(const Snapshot& job);
  void followPauses(const live::JobSnapshot& job);

  ViewState& view_;
  RunController& runs_;
  std::shared_ptr<live::JobLink> opening_;
  std::shared_ptr<live::JobLink> answering_;
  std::shared_ptr<live::JobLink> link_;
  std::shared_ptr<RunControl> commands_;
  live::Query query_;
  Watching watching_;
  SiteId detailed_ = kNoSite;
  live::Watch sentWatch_;
  std::vector<HookSpec> sentHooks_;
  std::shared_ptr<const live::ShownStep> shown_;
  bool isFirstReading_ = false;
  int64_t newestPause_ = 0;
  int64_t announcedPause_ = 0;
  int pausedRank_ = 0;
  QDeadlineTimer patienceForStep_;
  QDeadlineTimer nextDisplay_;
  QTimer tick_;
};

/// The hooks that the job has, as a session without a model.
Session sessionOf(const live::JobSnapshot& job);

}  // namespace hookscope::ui
