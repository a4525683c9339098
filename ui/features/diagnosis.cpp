#include <QDesktopServices>
#include <QMainWindow>
#include <QToolBar>
#include <QUrl>

#include "ui/features/features.h"
#include "ui/panels/findings_panel.h"
#include "ui/shell/actions.h"
#include "ui/state/spotlight.h"
#include "ui/theme/marks.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/form.h"
#include "ui/widgets/saving.h"

namespace hookscope::ui {
namespace {

constexpr const char* kPanel = "findings-panel";

class DiagnosisActions : public QObject {
 public:
  explicit DiagnosisActions(const Shell& shell)
      : QObject(&shell.window), shell_(shell), job_(new DiagnosisJob(shell.workspace, this)) {
    addCommands();
    shell.workbench.addPanel(Workbench::Area::Plots,
                             new FindingsPanel(shell.workspace, *job_, {diagnose_, applyAll_, saveReport_}), kPanel,
                             tr("Findings"));
    connect(job_, &DiagnosisJob::progressed, this, &DiagnosisActions::refresh);
    connect(job_, &DiagnosisJob::diagnosisChanged, this, &DiagnosisActions::refresh);
    connect(&shell.workspace, &Workspace::sessionChanged, this, &DiagnosisActions::refresh);
    connect(job_, &DiagnosisJob::reportSaved, this, &DiagnosisActions::announceReport);
    connect(job_, &DiagnosisJob::failed, this, [this](const QString& what, const QString& why) {
      failure_ = what;
      shell_.banner.say(Tone::Danger, what, why);
    });
    Spotlight& spotlight = Spotlight::of(shell.workspace.view());
    connect(&spotlight, &Spotlight::changed, this, [this, &spotlight] {
      if (spotlight.finding()) shell_.workbench.raisePanel("graph-panel");
    });
    refresh();
  }

 private:
  void addCommands() {
    QMenu& menu = shell_.analyseMenu;
    if (!menu.isEmpty()) menu.addSeparator();
    diagnose_ = addCommand(menu, "diagnose", tr("&Diagnose"), Qt::Key_F8, [this] { start(); });
    cancel_ =
        addCommand(menu, "cancel-diagnosis", tr("Stop diagnosing"), Qt::SHIFT | Qt::Key_F8, [this] { job_->cancel(); });
    applyAll_ =
        addCommand(menu, "apply-fixes", tr("Apply all &fixes"), Qt::CTRL | Qt::Key_F8, [this] { job_->applyAll(); });
    saveReport_ = addCommand(menu, "save-report", tr("Save &report…"), {}, [this] { askForReport(); });
    menu.addSeparator();
    saveReport_->setIconText(tr("Save report…"));
    saveReport_->setToolTip(tr("One HTML page, with the ops around each finding as a small ONNX model"));
    diagnose_->setIcon(iconOf(Symbol::Diagnose));
    diagnose_->setToolTip(tr("Find the op at which a numeric fault starts, and a fix for it (F8)"));
    shell_.toolbar.addSeparator();
    shell_.toolbar.addAction(diagnose_);
  }

  void start() {
    if (!failure_.isEmpty() && shell_.banner.text().startsWith(failure_)) shell_.banner.hide();
    shell_.workbench.raisePanel(kPanel);
    job_->start();
  }

  void askForReport() {
    const Path page =
        askWhereToSave(shell_.window, toQt(shell_.workspace.session().model.stem().string()) + "-report", "html");
    if (page.empty()) return;
    shell_.workbench.raisePanel(kPanel);
    job_->saveReport(page);
  }

  void announceReport(const Path& page) {
    const QString file = toQt(page.string());
    shell_.banner.say(Tone::Success, tr("Saved the report as %1").arg(file));
    shell_.banner.offer(tr("Open it"), [file] { QDesktopServices::openUrl(QUrl::fromLocalFile(file)); });
  }

  void refresh() {
    const bool canRun = shell_.workspace.hasRunnableModel();
    diagnose_->setEnabled(canRun);
    cancel_->setEnabled(job_->isBusy());
    applyAll_->setEnabled(job_->hasFixToApply());
    saveReport_->setEnabled(job_->diagnosis() && !job_->isBusy());
    shell_.workbench.offerPanel(kPanel, canRun);
    retitle();
  }

  void retitle() {
    const Diagnosis* diagnosis = job_->diagnosis().get();
    if (!diagnosis) return shell_.workbench.retitlePanel(kPanel, tr("Findings"));
    const DiagnosisJob::Standing standing = job_->standing();
    if (standing == DiagnosisJob::Standing::Fixed)
      return shell_.workbench.retitlePanel(kPanel, tr("Findings (applied)"));
    if (standing == DiagnosisJob::Standing::Stale) return shell_.workbench.retitlePanel(kPanel, tr("Findings (stale)"));
    if (diagnosis->findings.empty())
      return shell_.workbench.retitlePanel(kPanel, tr("Findings"), iconOf(Symbol::Passed));
    shell_.workbench.retitlePanel(kPanel, tr("Findings (%1)").arg(diagnosis->findings.size()),
                                  iconOf(diagnosis->verdict.passed ? Mark::NearLimit : Mark::Failure));
  }

  Shell shell_;
  DiagnosisJob* job_;
  QAction* diagnose_ = nullptr;
  QAction* cancel_ = nullptr;
  QAction* applyAll_ = nullptr;
  QAction* saveReport_ = nullptr;
  QString failure_;  ///< The title of the last one in the banner.
};

}  // namespace

void addDiagnosis(const Shell& shell) { new DiagnosisActions(shell); }

}  // namespace hookscope::ui
