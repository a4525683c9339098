#include "ui/shell/workbench.h"

#include <QScrollArea>
#include <QSettings>
#include <QTabWidget>
#include <QVBoxLayout>
#include <algorithm>
#include <set>

#include "ui/panels/cast_panel.h"
#include "ui/panels/dtype_panel.h"
#include "ui/panels/gradient_panel.h"
#include "ui/panels/graph_panel.h"
#include "ui/panels/hooks_panel.h"
#include "ui/panels/inspector_panel.h"
#include "ui/panels/iteration_panel.h"
#include "ui/panels/model_tree_panel.h"
#include "ui/panels/notes_panel.h"
#include "ui/panels/paused_panel.h"
#include "ui/panels/range_panel.h"
#include "ui/panels/setup_panel.h"
#include "ui/panels/steps_panel.h"
#include "ui/panels/weights_panel.h"
#include "ui/shell/actions.h"
#include "ui/theme/marks.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

/// Room for the sentence that says how to attach a hook.
constexpr int kEmptyHooksHeight = 116;

bool repeatsCalls(const Graph& graph) {
  std::set<SiteId> called;
  return std::ranges::count(graph.nodes, Node::Kind::Loop, &Node::kind) > 0 ||
         !std::ranges::all_of(graph.calls, [&](const ModuleCall& call) { return called.insert(call.site).second; });
}

/// That is its list or plot. Null if nothing in it takes keys.
QWidget* largestControlOf(QWidget& panel) {
  QWidget* largest = nullptr;
  const auto areaOf = [](const QWidget* widget) { return widget ? widget->width() * widget->height() : 0; };
  for (QWidget* widget : panel.findChildren<QWidget*>() + QWidgetList{&panel}) {
    const bool takesKeys = widget->isVisible() && widget->isEnabled() && (widget->focusPolicy() & Qt::TabFocus) != 0;
    if (takesKeys && !qobject_cast<QScrollArea*>(widget) && areaOf(widget) > areaOf(largest)) largest = widget;
  }
  return largest;
}

}  // namespace

Workbench::Workbench(Workspace& workspace, QMenu& viewMenu)
    : workspace_(workspace),
      viewMenu_(viewMenu),
      middle_(new QSplitter(Qt::Vertical)),
      right_(new QSplitter(Qt::Vertical)),
      stage_(new QTabWidget),
      plots_(new QTabWidget) {
  auto* left = new QTabWidget;
  auto* tree = new ModelTreePanel(workspace_.view());
  addCommand(viewMenu_, "find", tr("&Find in the model"), QKeySequence::Find, [left, tree] {
    left->setCurrentWidget(tree);
    tree->focusSearch();
  });
  addPanel(*left, tree, "model-panel", tr("Model"));
  addPanel(*left, new SetupPanel(workspace_), "setup-panel", tr("Set-up"));
  addWidget(left);
  addWidget(makeMiddle());
  addWidget(makeRight());
  addNotes();
  offerPanel("paused-panel", false);
  connect(&workspace_, &Workspace::sessionChanged, this, &Workbench::offerPanels);
  for (QSplitter* splitter : {static_cast<QSplitter*>(this), middle_, right_}) splitter->setHandleWidth(1);

  const QList<QTabWidget*> groups{left, stage_, plots_};
  const auto tell = [this, groups] {
    std::vector<std::string> names;
    for (const QTabWidget* tabs : groups) {
      if (tabs->currentIndex() > 0) names.push_back(tabs->currentWidget()->objectName().toStdString());
    }
    workspace_.setPanelsOnShow(std::move(names));
  };
  // Queued, since tabs also change while the window is being taken down.
  for (QTabWidget* tabs : groups) connect(tabs, &QTabWidget::currentChanged, this, tell, Qt::QueuedConnection);
  connect(&workspace_, &Workspace::panelsAskedFor, this, [this, groups](const std::vector<std::string>& names) {
    for (QTabWidget* tabs : groups) raisePanel(tabs->widget(0)->objectName());
    for (const std::string& name : names) raisePanel(toQt(name));
  });
}

void Workbench::addPanel(QTabWidget& tabs, QWidget* panel, const QString& name, const QString& title) {
  panel->setObjectName(name);
  addMenuItem(name, title, tabs.widget(tabs.count() - 1));
  tabs.addTab(panel, title);
}

void Workbench::addMenuItem(const QString& name, const QString& title, const QWidget* neighbour) {
  if (!neighbour) viewMenu_.addSeparator();
  QAction* item = addCommand(viewMenu_, "show-" + name, title, {}, [this, name] { enterPanel(name); });
  if (!neighbour) return;
  const QList<QAction*> items = viewMenu_.actions();
  QAction* next = items[items.indexOf(viewMenu_.findChild<QAction*>("show-" + neighbour->objectName())) + 1];
  if (next != item) viewMenu_.insertAction(next, item);
}

void Workbench::addPanel(Area area, QWidget* panel, const QString& name, const QString& title) {
  addPanel(area == Area::Stage ? *stage_ : *plots_, panel, name, title);
}

void Workbench::changeTab(const QString& name, const std::function<void(QTabWidget&, int)>& change) {
  const auto* panel = findChild<QWidget*>(name);
  for (QTabWidget* tabs : findChildren<QTabWidget*>()) {
    if (const int index = tabs->indexOf(panel); index >= 0) change(*tabs, index);
  }
}

void Workbench::offerPanel(const QString& name, bool isOffered) {
  changeTab(name, [isOffered](QTabWidget& tabs, int index) {
    if (tabs.isTabVisible(index) != isOffered) tabs.setTabVisible(index, isOffered);
  });
  if (auto* action = viewMenu_.findChild<QAction*>("show-" + name)) action->setVisible(isOffered);
  // With nothing to show on the stage, the plots get its room.
  bool isStageUsed = false;
  for (int tab = 0; tab < stage_->count(); ++tab) isStageUsed = isStageUsed || stage_->isTabVisible(tab);
  if (QWidget* top = stage_->parentWidget(); top->isHidden() == isStageUsed) top->setVisible(isStageUsed);
}

void Workbench::retitlePanel(const QString& name, const QString& title, const QIcon& icon) {
  changeTab(name, [&](QTabWidget& tabs, int index) {
    tabs.setTabText(index, title);
    tabs.setTabIcon(index, icon);
  });
}

void Workbench::raisePanel(const QString& name) {
  changeTab(name, [](QTabWidget& tabs, int index) {
    if (tabs.isTabVisible(index)) tabs.setCurrentIndex(index);
  });
}

void Workbench::enterPanel(const QString& name) {
  raisePanel(name);
  auto& panel = *findChild<QWidget*>(name);
  QWidget* control = panel.focusProxy() ? panel.focusProxy() : largestControlOf(panel);
  if (control) control->setFocus(Qt::ShortcutFocusReason);
}

QWidget* Workbench::makeMiddle() {
  ViewState& view = workspace_.view();
  auto* top = new QWidget;
  auto* column = new QVBoxLayout(top);
  column->setContentsMargins(0, 0, 0, 0);
  column->setSpacing(0);
  addPanel(*stage_, new GraphPanel(view), "graph-panel", tr("Graph"));
  column->addWidget(stage_, 1);
  column->addWidget(makeFailureBanner());
  addPanel(*plots_, new RangePanel(view), "range-panel", tr("Range"));
  addPanel(*plots_, new GradientPanel(view), "gradient-panel", tr("Gradients"));
  addPanel(*plots_, new StepsPanel(view), "steps-panel", tr("Steps"));
  addPanel(*plots_, new IterationPanel(view), "iteration-panel", tr("Iterations"));
  addPanel(*plots_, new DTypePanel(view), "dtype-panel", tr("Dtypes"));
  addPanel(*plots_, new CastPanel(view), "cast-panel", tr("Casts"));
  addPanel(*plots_, new WeightsPanel(workspace_), "weights-panel", tr("Weights"));
  middle_->addWidget(top);
  middle_->addWidget(plots_);
  return middle_;
}

QWidget* Workbench::makeFailureBanner() {
  auto* banner = new Banner("run-banner");
  const auto refresh = [this, banner] {
    const Trace& trace = *workspace_.view().trace();
    const FailureEvent* failure = trace.failure();
    if (!failure) return banner->hide();
    if (!failure->place) return banner->say(Tone::Danger, tr("The run failed"), describe(failure->error));
    const Selection place{failure->place->site, failure->place->call};
    banner->say(Tone::Danger, tr("The run failed at %1").arg(toQt(trace.sites()[place.site].label())),
                describe(failure->error));
    banner->offer(tr("Show"), [this, place] { workspace_.view().select(place); });
  };
  connect(&workspace_.runs(), &RunController::finished, banner, refresh);
  connect(&workspace_.view(), &ViewState::traceReset, banner, refresh);
  return banner;
}

QWidget* Workbench::makeRight() {
  auto* inspector = new InspectorPanel(workspace_.view());
  inspector->setObjectName("inspector-panel");
  addMenuItem(inspector->objectName(), tr("Inspector"), nullptr);

  auto* tabs = new QTabWidget;
  auto* hooks = new HooksPanel(workspace_);
  addPanel(*tabs, hooks, "hooks-panel", tr("Hooks"));
  QWidget* buttons = hooks->makeButtons();
  tabs->setCornerWidget(buttons);
  connect(tabs, &QTabWidget::currentChanged, buttons, [buttons](int tab) { buttons->setEnabled(tab == 0); });
  connect(&workspace_, &Workspace::hookAttached, tabs, [tabs] { tabs->setCurrentIndex(0); });

  addPanel(*tabs, new PausedPanel(workspace_), "paused-panel", tr("Paused call"));
  const int paused = tabs->count() - 1;
  tabs->setTabIcon(paused, iconOf(Mark::Paused));
  // Until there is something to edit, the inspector has the column.
  const auto fit = [this, tabs, paused] {
    const bool isEmpty = workspace_.session().hooks.empty() && !tabs->isTabVisible(paused);
    tabs->setMaximumHeight(isEmpty ? kEmptyHooksHeight : QWIDGETSIZE_MAX);
  };
  connect(&workspace_, &Workspace::sessionChanged, tabs, fit);
  connect(&workspace_.runs(), &RunController::paused, tabs, [this, tabs, paused, fit] {
    offerPanel("paused-panel", true);
    fit();
    // A breakpoint that is reached while a hook is being typed must not take the field away.
    const QWidget* focus = tabs->window()->focusWidget();
    if (!focus || !focus->inherits("QPlainTextEdit") || !tabs->isAncestorOf(focus)) tabs->setCurrentIndex(paused);
  });
  connect(&workspace_.runs(), &RunController::stateChanged, tabs, [this, tabs, paused, fit] {
    if (workspace_.runs().isStepping() || !tabs->isTabVisible(paused)) return;
    tabs->setCurrentIndex(0);
    offerPanel("paused-panel", false);
    fit();
  });
  right_->addWidget(inspector);
  right_->addWidget(tabs);
  return right_;
}

void Workbench::addNotes() {
  auto* notes = new NotesPanel(workspace_);
  addPanel(*plots_, notes, "notes-panel", tr("Notes"));
  connect(notes, &NotesPanel::summaryChanged, this, [this](int count, const QIcon& icon) {
    retitlePanel("notes-panel", count > 0 ? tr("Notes (%1)").arg(count) : tr("Notes"), icon);
  });
  connect(notes, &NotesPanel::hookChosen, this, [this](HookId hook) {
    raisePanel("hooks-panel");
    findChild<HooksPanel*>()->showHook(hook);
  });
}

void Workbench::offerPanels() {
  if (!workspace_.model()) return;
  const Session& session = workspace_.session();
  const bool isJob = workspace_.view().isJob();
  const bool hadGraph = stage_->isTabVisible(0);
  for (const char* name : {"graph-panel", "setup-panel", "weights-panel"}) {
    offerPanel(name, workspace_.hasRunnableModel());
  }
  if (!hadGraph) raisePanel("graph-panel");
  // A job's own panel holds the plot of its steps.
  offerPanel("steps-panel", !isJob && (session.train || session.generate));
  offerPanel("iteration-panel", isJob || repeatsCalls(workspace_.model()->graph));
}

void Workbench::resetSizes() {
  // Shares, which a splitter scales to the room that it has.
  setSizes({2300, 4800, 2900});
  middle_->setSizes({5600, 4400});
  right_->setSizes({5200, 4800});
}

void Workbench::saveSizes(QSettings& settings) const {
  settings.setValue("layout/columns", saveState());
  settings.setValue("layout/middle", middle_->saveState());
  settings.setValue("layout/right", right_->saveState());
}

void Workbench::restoreSizes(const QSettings& settings) {
  restoreState(settings.value("layout/columns").toByteArray());
  middle_->restoreState(settings.value("layout/middle").toByteArray());
  right_->restoreState(settings.value("layout/right").toByteArray());
}

}  // namespace hookscope::ui
