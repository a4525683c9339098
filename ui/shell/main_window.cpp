#include "ui/shell/main_window.h"

#include <QActionGroup>
#include <QApplication>
#include <QCloseEvent>
#include <QDir>
#include <QFileInfo>
#include <QLabel>
#include <QMenuBar>
#include <QMessageBox>
#include <QMimeData>
#include <QPushButton>
#include <QSettings>
#include <QStackedWidget>
#include <QToolBar>
#include <QToolButton>
#include <QVBoxLayout>

#include "core/base/text.h"
#include "core/formats/load_model.h"
#include "ui/features/features.h"
#include "ui/shell/actions.h"
#include "ui/shell/file_actions.h"
#include "ui/shell/media_drop.h"
#include "ui/shell/run_actions.h"
#include "ui/shell/site_actions.h"
#include "ui/shell/status_bar.h"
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
  pages->addWidget(makeWelcome());
  pages->addWidget(workbench_);
  auto* centre = new QWidget;
  auto* column = new QVBoxLayout(centre);
  column->setContentsMargins(0, 0, 0, 0);
  column->setSpacing(0);
  column->addWidget(banner);
  column->addWidget(pages, 1);
  setCentralWidget(centre);
  connect(&workspace_, &Workspace::opened, this, [this, pages] { pages->setCurrentWidget(workbench_); });
  connect(runs, &RunActions::backwardAskedFor, this, [this] { workbench_->raisePanel("gradient-panel"); });

  QAction* const fileMenuEnd = fileMenu->actions().at(fileMenu->actions().size() - 2);
  const Shell shell{workspace_,  *workbench_,  *this,     *toolbar,  *banner,  *fileMenu,
                    fileMenuEnd, *analyseMenu, *viewMenu, *helpMenu, settings_};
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

void MainWindow::openExample() { files_->openExample(); }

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
  addCommand(menu, "open-example", tr("Open the &example"), {}, [this] { openExample(); });
  files_->fillExamples(*menu.addMenu(tr("A&ll examples")));
  addCommand(menu, "about", tr("&About Hookscope"), {}, [this] {
    QMessageBox::about(this, tr("About Hookscope"),
                       tr("Hookscope is a debugger for neural networks.\n\n"
                          "It is free software under the GNU GPL, version 3 or later, and comes with no warranty."));
  });
}

QWidget* MainWindow::makeWelcome() {
  auto* page = new QWidget;
  page->setObjectName("welcome");
  page->setBackgroundRole(QPalette::Base);
  page->setAutoFillBackground(true);
  auto* column = new QVBoxLayout(page);
  column->setSpacing(10);
  const auto add = [column](QWidget* widget) { column->addWidget(widget, 0, Qt::AlignHCenter); };

  QLabel* logo = plainLabel();
  logo->setPixmap(iconOf(Symbol::Logo).pixmap(56));
  QLabel* title = heading(tr("Open a model to look inside it"));
  QFont large = title->font();
  large.setPointSizeF(large.pointSizeF() * 1.6);
  title->setFont(large);
  QLabel* command = plainLabel("python -m hookscope export google-bert/bert-base-uncased --out bert.pt2");
  command->setFont(codeFont());
  command->setTextInteractionFlags(Qt::TextSelectableByMouse);
  auto* open = new QPushButton(iconOf(Symbol::Open), tr("Open…"));
  auto* example = new QPushButton(tr("Open the example"));
  example->setObjectName("welcome-example");
  connect(open, &QPushButton::clicked, files_, &FileActions::browse);
  connect(example, &QPushButton::clicked, files_, &FileActions::openExample);
  auto* buttons = new QHBoxLayout;
  buttons->addStretch();
  buttons->addWidget(open);
  buttons->addWidget(example);
  buttons->addStretch();

  column->addStretch(2);
  add(logo);
  add(title);
  add(plainLabel(tr("Drop a model (%1) or a .hooks.toml session here.").arg(toQt(join(modelExtensions(), ", "))),
                 Tone::Muted));
  column->addLayout(buttons);
  if (!files_->recentFiles().isEmpty()) {
    column->addSpacing(12);
    add(heading(tr("Recent")));
  }
  for (const QString& file : files_->recentFiles().mid(0, 5)) {
    QToolButton* recent = textButton(plainCaption(QFileInfo(file).fileName()), "welcome-recent", plainTooltip(file));
    connect(recent, &QToolButton::clicked, this, [this, file] { workspace_.open(file.toStdString()); });
    add(recent);
  }
  column->addSpacing(24);
  add(plainLabel(tr("To make a model file, call hookscope.export(model, path, args) in Python, or run"), Tone::Muted));
  add(command);
  column->addStretch(3);
  return page;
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
