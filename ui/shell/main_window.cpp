#include "ui/shell/main_window.h"

#include <QActionGroup>
#include <QApplication>
#include <QCloseEvent>
#include <QDir>
#include <QMenuBar>
#include <QMessageBox>
#include <QMimeData>
#include <QSettings>
#include <QStackedWidget>
#include <QToolBar>
#include <QVBoxLayout>

#include "ui/features/features.h"
#include "ui/shell/actions.h"
#include "ui/shell/file_actions.h"
#include "ui/shell/launch.h"
#include "ui/shell/media_drop.h"
#include "ui/shell/run_actions.h"
#include "ui/shell/site_actions.h"
#include "ui/shell/status_bar.h"
#include "ui/shell/welcome_page.h"
#include "ui/shell/workbench.h"
#include "ui/theme/theme.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

constexpr const char* kFileBanner = "file-banner";
constexpr const char* kThemeKey = "theme";
constexpr const char* kGeometryKey = "layout/window";

QString droppedFile(const QMimeData& data) { return QDir::cleanPath(data.urls().value(0).toLocalFile()); }

}  // namespace

MainWindow::MainWindow(Workspace& workspace, QSettings* settings) : workspace_(workspace), settings_(settings) {
  setWindowIcon(iconOf(Symbol::Logo));
  setAcceptDrops(true);
  setContextMenuPolicy(Qt::NoContextMenu);
  QToolBar* toolbar = addToolBar(tr("Toolbar"));
  toolbar->setMovable(false);
  toolbar->setIconSize({16, 16});
  toolbar->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);

  auto* banner = new Banner(kFileBanner);
  files_ = new FileActions(workspace_, *banner, settings_, this);
  QMenu* fileMenu = menuBar()->addMenu(tr("&File"));
  files_->fill(*fileMenu, *toolbar);
  fillEditMenu(*menuBar()->addMenu(tr("&Edit")), *toolbar);
  new SiteActions(workspace_, *menuBar()->addMenu(tr("&Attach")));
  const auto* runs = new RunActions(workspace_, *menuBar()->addMenu(tr("&Run")), *toolbar);
  QMenu* analyseMenu = menuBar()->addMenu(tr("A&nalyse"));
  QMenu* viewMenu = menuBar()->addMenu(tr("&View"));
  workbench_ = new Workbench(workspace_, *viewMenu);
  QMenu* helpMenu = menuBar()->addMenu(tr("&Help"));
  setStatusBar(new StatusBar(workspace_));

  auto* pages = new QStackedWidget;
  pages->addWidget(makeWelcomePage(workspace_, *files_));
  pages->addWidget(workbench_);
  auto* centre = new QWidget;
  auto* column = new QVBoxLayout(centre);
  column->setContentsMargins(0, 0, 0, 0);
  column->setSpacing(0);
  column->addWidget(banner);
  column->addWidget(pages, 1);
  setCentralWidget(centre);
  connect(&workspace_, &Workspace::opened, this, [this, pages] {
    if (pages->currentWidget() == workbench_) return;
    pages->setCurrentWidget(workbench_);
    workbench_->enterPanel("model-panel");
  });
  connect(runs, &RunActions::backwardAskedFor, this, [this] { workbench_->raisePanel("gradient-panel"); });

  auto* const sourcesEnd = fileMenu->findChild<QAction*>("sources-end");
  auto* const savesEnd = fileMenu->findChild<QAction*>("saves-end");
  const Shell shell{workspace_, *workbench_, *this,        *toolbar,  *banner,   *fileMenu,
                    sourcesEnd, savesEnd,    *analyseMenu, *viewMenu, *helpMenu, settings_};
  for (const auto add : {addDataViews, addModelImport, addGeneration, addDiagnosis, addComparison, addTakeHome,
                         addLiveJobs, addBundles, addRecovery, addReloading, addTutorials, addPalette})
    add(shell);
  fillViewMenu(*viewMenu);
  fillHelpMenu(*helpMenu);

  workbench_->resetSizes();
  if (settings_) {
    restoreGeometry(settings_->value(kGeometryKey).toByteArray());
    workbench_->restoreSizes(*settings_);
  }
}

void MainWindow::openExample() {
  files_->openExample();
  if (!files_->recentFiles().isEmpty()) return;
  const auto greet = [this] {
    if (workspace_.session().file != bundledExample()) return;
    auto& banner = *findChild<Banner*>(kFileBanner);
    banner.say(Tone::Normal,
               tr("This is an example. Drop your own model here, or choose File ▸ Import from Hugging Face."));
    if (auto* tutorial = findChild<QAction*>("tutorial-1-first-hook")) {
      banner.offer(tr("Show me around"), [&banner, tutorial] {
        banner.hide();
        tutorial->trigger();
      });
    }
  };
  if (!workspace_.fileBeingOpened().empty())
    connect(&workspace_, &Workspace::opened, this, greet, Qt::SingleShotConnection);
}

void MainWindow::fillEditMenu(QMenu& menu, QToolBar& toolbar) {
  const auto add = [&](QAction* action, const char* name, Symbol symbol, const QList<QKeySequence>& keys) {
    action->setObjectName(name);
    action->setIcon(iconOf(symbol));
    action->setShortcuts(keys);
    action->setPriority(QAction::LowPriority);
    menu.addAction(action);
    toolbar.addAction(action);
  };
  const QUndoStack& history = workspace_.document().history();
  add(history.createUndoAction(this), "undo", Symbol::Undo, {Qt::CTRL | Qt::Key_Z});
  add(history.createRedoAction(this), "redo", Symbol::Redo, {Qt::CTRL | Qt::SHIFT | Qt::Key_Z, Qt::CTRL | Qt::Key_Y});

  menu.addSeparator();
  QAction* editHook = addCommand(menu, "edit-hook", tr("&Edit the hook"), Qt::Key_F2, [this] {
    workbench_->raisePanel("hooks-panel");
    findChild<QWidget*>("hook-edit")->setFocus(Qt::ShortcutFocusReason);
  });
  editHook->setEnabled(false);
  connect(&workspace_, &Workspace::sessionChanged, editHook,
          [this, editHook] { editHook->setEnabled(!workspace_.session().hooks.empty()); });
}

void MainWindow::fillViewMenu(QMenu& menu) {
  menu.addSeparator();
  QMenu* themes = menu.addMenu(tr("&Theme"));
  auto* group = new QActionGroup(themes);
  const QStringList names{tr("As the &system"), tr("&Light"), tr("&Dark")};
  const int saved = settings_ ? settings_->value(kThemeKey).toInt() : 0;
  for (int scheme = 0; scheme < names.size(); ++scheme) {
    QAction* action = addCommand(*themes, QString("theme-%1").arg(scheme), names[scheme], {}, [this, scheme] {
      applyTheme(*qApp, static_cast<ColourScheme>(scheme));
      if (settings_) settings_->setValue(kThemeKey, scheme);
    });
    action->setCheckable(true);
    action->setChecked(scheme == saved);
    group->addAction(action);
    if (scheme == saved && scheme != 0) applyTheme(*qApp, static_cast<ColourScheme>(scheme));
  }
  addCommand(menu, "reset-layout", tr("&Reset the layout"), {}, [this] { workbench_->resetSizes(); });
}

void MainWindow::fillHelpMenu(QMenu& menu) {
  addCommand(menu, "open-example", tr("Open the &example"), {}, [this] { files_->openExample(); });
  files_->fillExamples(*menu.addMenu(tr("A&ll examples")));
  addCommand(menu, "about", tr("&About Hookscope"), {}, [this] {
    QMessageBox::about(this, tr("About Hookscope"),
                       tr("Hookscope %1 is a debugger for neural networks.\n\n"
                          "It is free software under the GNU GPL, version 3 or later, and comes with no warranty.")
                           .arg(QApplication::applicationVersion()));
  });
}

void MainWindow::closeEvent(QCloseEvent* event) {
  if (!files_->mayDiscard()) return event->ignore();
  workspace_.cancel();
  if (!settings_) return;
  settings_->setValue(kGeometryKey, saveGeometry());
  if (workspace_.model()) workbench_->saveSizes(*settings_);
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  if (!droppedFile(*event->mimeData()).isEmpty()) event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
  // Never a move, which would let the file manager delete the file.
  event->setDropAction(Qt::CopyAction);
  event->accept();
  const Path file = droppedFile(*event->mimeData()).toStdString();
  const QWidget* under = childAt(event->position().toPoint());
  if (!dropMedia(file, under, *workbench_, *findChild<Banner*>(kFileBanner))) workspace_.open(file);
}

}  // namespace hookscope::ui
