#include "ui/features/features.h"
#include "ui/panels/views/views_panel.h"

namespace hookscope::ui {

void addDataViews(const Shell& shell) {
  Workspace& workspace = shell.workspace;
  Workbench& workbench = shell.workbench;
  workbench.addPanel(Workbench::Area::Stage, new ViewsPanel(workspace), "views-panel", QObject::tr("Views"));
  QObject::connect(&workspace.view(), &ViewState::modelChanged, &workbench,
                   [&workspace, &workbench] { workbench.offerPanel("views-panel", workspace.hasRunnableModel()); });
}

}  // namespace hookscope::ui
