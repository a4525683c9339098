#include <QPointer>
#include <QToolBar>

#include "ui/features/features.h"
#include "ui/panels/job_panel.h"
#include "ui/shell/actions.h"
#include "ui/shell/main_window.h"
#include "ui/widgets/job_dialog.h"

namespace hookscope::ui {
namespace {

/// A saved fault opens in a window of its own, so that the job stays connected and its history is not lost.
class FaultWindow : public QObject {
 public:
  FaultWindow(QMainWindow& owner, const Path& session) : QObject(&owner), window_(new MainWindow(workspace_, nullptr)) {
    window_->setObjectName("fault-window");
    window_->setAttribute(Qt::WA_DeleteOnClose);
    connect(window_, &QObject::destroyed, this, &QObject::deleteLater);
    const auto diagnose = [this] { window_->findChild<QAction*>("diagnose")->trigger(); };
    connect(&workspace_, &Workspace::opened, window_, diagnose,
            static_cast<Qt::ConnectionType>(Qt::QueuedConnection | Qt::SingleShotConnection));
    window_->resize(owner.size());
    window_->setWindowState(owner.windowState());
    window_->show();
    workspace_.open(session);
  }
  ~FaultWindow() override { delete window_; }

 private:
  Workspace workspace_;
  QPointer<MainWindow> window_;
};

void chooseJob(const Shell& shell) {
  auto* dialog = new JobDialog(&shell.window);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  QObject::connect(dialog, &QDialog::accepted, dialog, [shell, dialog] { shell.workspace.open(dialog->socket()); });
  dialog->open();
}

void arrangePanels(const Shell& shell) {
  const bool isJob = shell.workspace.view().isJob();
  auto* panel = shell.workbench.findChild<JobPanel*>();
  if (!panel) {
    if (!isJob) return;
    panel = new JobPanel(shell.workspace);
    shell.workbench.addPanel(Workbench::Area::Stage, panel, "job-panel", QObject::tr("Job"));
    QObject::connect(panel, &JobPanel::diagnosisAskedFor, panel,
                     [shell](const Path& session) { new FaultWindow(shell.window, session); });
  }

  shell.workbench.offerPanel("job-panel", isJob);
  shell.workbench.raisePanel("job-panel");
}

}  // namespace

void addLiveJobs(const Shell& shell) {
  QAction* connects = addCommand(shell.fileMenu, "connect-to-job", QObject::tr("Connect to a running &job…"),
                                 Qt::CTRL | Qt::Key_J, [shell] { chooseJob(shell); });
  shell.fileMenu.insertAction(shell.sourcesEnd, connects);
  connects->setIconText(QObject::tr("Jobs"));
  QAction* const afterOpen = shell.toolbar.actions().at(1);
  shell.toolbar.insertAction(afterOpen, connects);
  shell.toolbar.insertSeparator(afterOpen);
  QObject::connect(&shell.workspace, &Workspace::opened, &shell.workbench, [shell] { arrangePanels(shell); });
}

}  // namespace hookscope::ui
