#include "ui/panels/hooks_panel.h"

#include <QAction>
#include <QHeaderView>
#include <QLabel>
#include <QScrollArea>
#include <QToolButton>
#include <QTreeWidget>
#include <QVBoxLayout>
#include <algorithm>

#include "core/live/snapshot.h"
#include "ui/panels/hook_editor.h"
#include "ui/theme/marks.h"
#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

enum Column : uint8_t { Name, At, Sites, Calls };
constexpr int kRowHeight = RowDelegate::kRowHeight;
/// What the editor's first fields need, which the list leaves it.
constexpr int kEditorHeight = 230;

void fillRow(QTreeWidgetItem& row, const HookSpec& hook, const HookCheck& check) {
  row.setCheckState(Name, hook.enabled ? Qt::Checked : Qt::Unchecked);
  row.setIcon(Name, check.error ? iconOf(Mark::Failure) : iconOf(hook.kind));
  row.setText(Name, toQt(hook.name));
  row.setSizeHint(Name, {0, kRowHeight});
  row.setText(At, toQt(hook.at));
  row.setText(Sites, formatCount(static_cast<int64_t>(check.sites.size())));
  const QString summary = check.error ? QObject::tr("Left out of the run: %1").arg(describe(*check.error))
                                      : toQt(fmt::format("{}: {} hook at {}\n{}", hook.name, nameOf(hook.kind), hook.at,
                                                         hook.note.empty() ? hook.edit : hook.note));
  for (const Column column : {Name, At, Sites, Calls}) {
    row.setToolTip(column, plainTooltip(summary.trimmed()));
    if (column >= Sites) row.setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
  }
  row.setData(Calls, Qt::ForegroundRole, check.error ? QVariant(colours().danger) : QVariant());
}

}  // namespace

HooksPanel::HooksPanel(Workspace& workspace)
    : workspace_(workspace),
      list_(new QTreeWidget),
      editor_(new HookEditor(workspace)),
      editorArea_(scrolled(editor_)),
      empty_(wrappedLabel(tr("Right-click a module, op or tensor in the tree or the graph to attach a hook."),
                          Tone::Muted)) {
  list_->setObjectName("hook-list");
  list_->setAccessibleName(tr("Hooks"));
  list_->setHeaderLabels({tr("Hook"), tr("At"), tr("Sites"), tr("Calls")});
  list_->setRootIsDecorated(false);
  list_->setUniformRowHeights(true);
  list_->setAllColumnsShowFocus(true);
  list_->setTextElideMode(Qt::ElideMiddle);
  list_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  list_->setContextMenuPolicy(Qt::ActionsContextMenu);
  list_->setStyleSheet("QTreeView { border-bottom: 1px solid palette(mid); padding: 0 5px; outline: 0; }");
  list_->header()->setStretchLastSection(false);
  list_->header()->setSectionResizeMode(At, QHeaderView::Stretch);
  list_->setColumnWidth(Name, 126);
  list_->setColumnWidth(Sites, 42);
  list_->setColumnWidth(Calls, 52);
  for (const Column column : {Sites, Calls})
    list_->headerItem()->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
  empty_->setAlignment(Qt::AlignCenter);
  empty_->setMargin(24);
  QVBoxLayout* column = panelLayout(*this);
  column->addWidget(list_);
  column->addWidget(editorArea_, 1);
  column->addWidget(empty_, 1);
  makeActions();

  connect(list_, &QTreeWidget::currentItemChanged, this, &HooksPanel::follow);
  connect(list_, &QTreeWidget::itemClicked, this, &HooksPanel::follow);
  connect(list_, &QTreeWidget::itemChanged, this, [this](QTreeWidgetItem* row) {
    const bool isOn = row->checkState(Name) == Qt::Checked;
    workspace_.document().editHook(workspace_.session().hooks[list_->indexOfTopLevelItem(row)].id,
                                   isOn ? tr("Turn hook on") : tr("Turn hook off"),
                                   [&](HookSpec& hook) { hook.enabled = isOn; });
  });
  connect(&workspace_, &Workspace::sessionChanged, this, &HooksPanel::refresh);
  connect(&workspace_, &Workspace::hookAttached, this, &HooksPanel::showHook);
  connect(&workspace_.view(), &ViewState::traceGrew, this, &HooksPanel::refreshCounts);
  connect(&workspace_.view(), &ViewState::jobChanged, this, &HooksPanel::refreshCounts);
  refresh();
}

void HooksPanel::makeActions() {
  const auto add = [this](Symbol symbol, const QString& name, const QString& text, const QKeySequence& keys) {
    auto* action = new QAction(iconOf(symbol), text, this);
    action->setObjectName(name);
    action->setShortcut(keys);
    action->setShortcutContext(Qt::WidgetShortcut);
    list_->addAction(action);
    return action;
  };
  up_ = add(Symbol::Up, "hook-up", tr("Run earlier"), Qt::CTRL | Qt::Key_Up);
  down_ = add(Symbol::Down, "hook-down", tr("Run later"), Qt::CTRL | Qt::Key_Down);
  remove_ = add(Symbol::Remove, "hook-remove", tr("Remove hook"), QKeySequence::Delete);
  connect(up_, &QAction::triggered, this, [this] { moveCurrent(-1); });
  connect(down_, &QAction::triggered, this, [this] { moveCurrent(1); });
  connect(remove_, &QAction::triggered, this, [this] {
    workspace_.document().edit(tr("Remove hook"),
                               [&](Session& session) { session.hooks.erase(session.hooks.begin() + currentRow()); });
  });
}

QWidget* HooksPanel::makeButtons() {
  auto* bar = new QWidget;
  auto* row = new QHBoxLayout(bar);
  row->setContentsMargins(0, 0, 4, 2);
  row->setSpacing(0);
  QToolButton* add = iconButton(Symbol::Add, "hook-add", tr("Attach a hook to the selection"));
  row->addWidget(add);
  connect(add, &QToolButton::clicked, this, [this, add] {
    const SiteId site = workspace_.view().selection().site;
    emit workspace_.view().siteMenuRequested(site == kNoSite ? kRootSite : site,
                                             add->mapToGlobal(add->rect().bottomLeft()));
  });
  for (QAction* action : list_->actions()) {
    QToolButton* button = barButton({}, {}, action->objectName() + "-button");
    button->setDefaultAction(action);
    row->addWidget(button);
  }
  return bar;
}

void HooksPanel::showHook(HookId id) {
  current_ = id;
  refresh();
}

int HooksPanel::currentRow() const {
  const std::vector<HookSpec>& hooks = workspace_.session().hooks;
  const auto found = std::ranges::find(hooks, current_, &HookSpec::id);
  return found == hooks.end() ? -1 : static_cast<int>(found - hooks.begin());
}

void HooksPanel::moveCurrent(int by) {
  const int row = currentRow();
  workspace_.document().edit(tr("Reorder hooks"),
                             [&](Session& session) { std::swap(session.hooks[row], session.hooks[row + by]); });
}

void HooksPanel::follow(QTreeWidgetItem* row) {
  if (!row) return;
  showHook(workspace_.session().hooks[list_->indexOfTopLevelItem(row)].id);
  const std::vector<SiteId>& sites = workspace_.check().hooks.at(current_).sites;
  if (!sites.empty() && std::ranges::find(sites, workspace_.view().selection().site) == sites.end()) {
    workspace_.view().select({sites.front()});
  }
}

void HooksPanel::refresh() {
  const std::vector<HookSpec>& hooks = workspace_.session().hooks;
  const int count = static_cast<int>(hooks.size());
  if (currentRow() < 0 && count > 0) current_ = hooks[std::clamp(list_->currentIndex().row(), 0, count - 1)].id;
  const int row = currentRow();

  const QSignalBlocker quiet(list_);
  while (list_->topLevelItemCount() > count) delete list_->takeTopLevelItem(count);
  while (list_->topLevelItemCount() < count) list_->addTopLevelItem(new QTreeWidgetItem);
  for (int i = 0; i < count; ++i) fillRow(*list_->topLevelItem(i), hooks[i], workspace_.check().hooks.at(hooks[i].id));
  fitList();
  if (list_->currentIndex().row() != row) list_->setCurrentItem(list_->topLevelItem(row));
  refreshCounts();

  list_->setHidden(count == 0);
  editorArea_->setHidden(count == 0);
  empty_->setHidden(count > 0);
  editor_->showHook(current_);
  up_->setEnabled(row > 0);
  down_->setEnabled(row >= 0 && row + 1 < count);
  remove_->setEnabled(row >= 0);
}

void HooksPanel::refreshCounts() {
  const QSignalBlocker quiet(list_);
  for (int i = 0; i < list_->topLevelItemCount(); ++i) {
    const HookSpec& hook = workspace_.session().hooks[i];
    QString calls = formatCount(workspace_.view().trace()->callsOf(hook.id));
    if (hook.kind == HookKind::StateDict) calls = tr("on save");
    if (!hook.enabled) calls = tr("off");
    const HookCheck& checked = workspace_.check().hooks.at(hook.id);
    const auto& job = workspace_.view().job();
    const std::optional<Error> error = job && !checked.error ? job->errorOf(hook) : checked.error;
    if (error) calls = checked.error ? tr("left out") : tr("failed");
    if (job) fillRow(*list_->topLevelItem(i), hook, {checked.sites, error});
    list_->topLevelItem(i)->setText(Calls, calls);
  }
}

void HooksPanel::fitList() {
  const int header = list_->header()->sizeHint().height();
  const int room = std::clamp((height() - header - kEditorHeight) / kRowHeight, 3, 10);
  list_->setFixedHeight(header + std::min(list_->topLevelItemCount(), room) * kRowHeight + 2);
}

void HooksPanel::resizeEvent(QResizeEvent* event) {
  QWidget::resizeEvent(event);
  fitList();
}

}  // namespace hookscope::ui
