#include <QMainWindow>

#include "ui/features/comparison/compare_panel.h"
#include "ui/features/comparison/error_panel.h"
#include "ui/features/comparison/sweep_panel.h"
#include "ui/features/features.h"
#include "ui/shell/actions.h"

namespace hookscope::ui {

void addComparison(const Shell& shell) {
  Workspace& workspace = shell.workspace;
  Workbench& workbench = shell.workbench;
  auto* comparer = new Comparer(workspace, &shell.window);
  auto* panel = new ComparePanel(*comparer, workspace, shell.banner);
  workbench.addPanel(Workbench::Area::Stage, panel, "compare-panel", QObject::tr("Compare"));
  workbench.addPanel(Workbench::Area::Stage, new SweepPanel(workspace), "sweep-panel", QObject::tr("Sweep"));
  workbench.addPanel(Workbench::Area::Plots, new ErrorPanel(*comparer, workspace.view()), "error-panel",
                     QObject::tr("Differences"));

  QAction* compare =
      addCommand(shell.analyseMenu, "compare", QObject::tr("&Compare with another run"), {}, [&workbench, panel] {
        workbench.raisePanel("compare-panel");
        workbench.raisePanel("error-panel");
        panel->setFocus();
      });
  QAction* sweep = addCommand(shell.analyseMenu, "sweep", QObject::tr("S&weep a hook over its sites"), {},
                              [&workbench] { workbench.raisePanel("sweep-panel"); });

  const auto offer = [&workspace, &workbench, comparer, panel, compare, sweep] {
    const bool canRun = workspace.hasRunnableModel();
    compare->setEnabled(canRun);
    sweep->setEnabled(canRun);
    workbench.offerPanel("compare-panel", canRun);
    workbench.offerPanel("sweep-panel", canRun);
    workbench.offerPanel("error-panel", comparer->other() != Comparer::Other::None);
    if (panel->isVisible()) workbench.raisePanel("error-panel");
  };
  QObject::connect(&workspace, &Workspace::opened, panel, offer);
  QObject::connect(comparer, &Comparer::chosen, panel, offer);
  QObject::connect(panel, &ComparePanel::shown, panel, [&workbench] { workbench.raisePanel("error-panel"); });
  offer();
}

}  // namespace hookscope::ui
