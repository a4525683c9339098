#pragma once

#include "ui/shell/workbench.h"
#include "ui/state/workspace.h"

class QMainWindow;
class QMenu;
class QSettings;
class QToolBar;

namespace hookscope::ui {

class Banner;

/// The parts of the window to which a feature adds its panels and commands. They live as long as the window.
struct Shell {
  Workspace& workspace;
  Workbench& workbench;
  QMainWindow& window;
  QToolBar& toolbar;
  Banner& banner;
  QMenu& fileMenu;
  QAction* sourcesEnd;  ///< Further ways to get a model go before this item of the File menu.
  QAction* savesEnd;    ///< And further ways to save before this one.
  QMenu& analyseMenu;
  QMenu& viewMenu;
  QMenu& helpMenu;
  QSettings* settings;  ///< Null if nothing is to be remembered.
};

/// Attention maps, feature maps, saliency, top outputs and channel ranges.
void addDataViews(const Shell& shell);
/// Importing a model from Hugging Face, and exporting one again.
void addModelImport(const Shell& shell);
/// Generating text with a decode step.
void addGeneration(const Shell& shell);
/// The Diagnose command and its findings.
void addDiagnosis(const Shell& shell);
/// Comparing two runs, patching one from the other, and sweeps.
void addComparison(const Shell& shell);
/// Saving the session as a script or as a mixed-precision model.
void addTakeHome(const Shell& shell);
/// Running jobs and their recordings.
void addLiveJobs(const Shell& shell);
/// Saving a bundle, and showing one without its model.
void addBundles(const Shell& shell);
/// Keeping unsaved work through a crash.
void addRecovery(const Shell& shell);
/// Following a model or a session that changes on disk.
void addReloading(const Shell& shell);
/// Playing and recording tutorials.
void addTutorials(const Shell& shell);
/// Commands, panels and modules, found by typing.
void addPalette(const Shell& shell);

}  // namespace hookscope::ui
