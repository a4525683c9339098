#include "ui/panels/job_panel.h"

#include <QActionGroup>
#include <QBoxLayout>
#include <QCheckBox>
#include <QHeaderView>
#include <QMenu>
#include <QSpinBox>
#include <QToolButton>
#include <QTreeWidget>
#include <algorithm>

#include "ui/models/curve_plot.h"
#include "ui/models/job_text.h"
#include "ui/panels/steps_panel.h"
#include "ui/state/job_controller.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

enum Column : uint8_t { Rank, State, Step, Loss, GradientNorm, Selected, Dropped, FirstFault };
constexpr int kRankRole = Qt::UserRole;
constexpr int kMostRowsInView = 4;

/// Of the first rank that went wrong.
const live::SavedFault* savedFaultOf(const live::JobSnapshot& job) {
  for (const int rank : job.firstWrongRanks()) {
    if (const auto& saved = job.ranks.at(rank).saved) return &*saved;
  }
  return nullptr;
}

/// Where the probe saved it, or beside a recording that was copied with it. Empty if it is in neither place.
Path findSession(const live::SavedFault& saved, const Path& source) {
  if (extensionOf(saved.session) != ".toml") return {};
  std::error_code ignored;
  const Path folder = saved.session.parent_path().filename();
  for (const Path& file : {saved.session, source.parent_path() / folder / saved.session.filename()}) {
    if (is_regular_file(file, ignored)) return file;
  }
  return {};
}

QString whyNotReplayed(const live::SavedFault& saved, const live::JobInfo& job) {
  const QString directory = toQt(saved.directory.string());
  if (!saved.session.empty()) {
    return QObject::tr("The step is saved in %1 on %2. Copy that folder here, and open %3 to diagnose it.")
        .arg(directory, toQt(job.host), toQt(saved.session.filename().string()));
  }
  const QString why = QObject::tr("Diagnose cannot replay it: %1").arg(toQt(saved.exportError).section('\n', 0, 0));
  return directory.isEmpty() ? why : why + "\n" + QObject::tr("Its inputs are in %1").arg(directory);
}

void fillRow(QTreeWidgetItem& row, const live::JobSnapshot& job, int number, bool wentWrongFirst) {
  const live::RankStatus& rank = job.ranks.at(number);
  const StepCurves& curves = rank.curves;
  const int step = job.query.step && job.shown ? job.shown->step : curves.last.step;
  const auto selected = curves.outputs.find(job.query.site);
  row.setData(Rank, kRankRole, number);
  row.setData(Rank, Qt::DecorationRole, colourOfRank(number));
  row.setText(Rank, QString::number(number));
  row.setText(State, stateOf(job, rank));
  row.setText(Step, curves.steps > 0 ? formatCount(step) : QString());
  row.setText(Loss, valueAt(curves.loss, step));
  row.setText(GradientNorm, valueAt(curves.gradientNorm, step));
  row.setText(Selected, selected == curves.outputs.end() ? QString() : valueAt(selected->second.largest, step));
  row.setText(Dropped, formatCount(rank.dropped));
  const QString fault =
      rank.fault
          ? QObject::tr("step %1: %2").arg(formatCount(rank.fault->step), describe(*rank.fault, job.model->sites()))
          : QString();
  row.setText(FirstFault, fault);
  row.setIcon(FirstFault, wentWrongFirst ? iconOf(Mark::Nan) : QIcon());
  for (int column = Rank; column <= FirstFault; ++column) {
    const QString text = column == Rank ? toQt(rank.device) : row.text(column);
    row.setToolTip(column, text.isEmpty() ? text : plainTooltip(text));
  }
}

}  // namespace

JobPanel::JobPanel(Workspace& workspace)
    : workspace_(workspace),
      title_(new ElidedLabel("job-title", Qt::ElideRight)),
      remark_(new ElidedLabel("job-remark", Qt::ElideRight)),
      step_(new QSpinBox),
      follows_(new QCheckBox(tr("Newest"))),
      firstFault_(barButton(tr("First bad step"), tr("Show where the job first went wrong"), "job-first-fault")),
      watch_(makeWatchButton()),
      fault_(new Banner("job-fault")),
      link_(new Banner("job-link")),
      ranks_(new QTreeWidget) {
  QVBoxLayout* layout = panelLayout(*this);
  QHBoxLayout* bar = addBar(*layout);
  bar->addWidget(title_, 1);
  bar->addWidget(firstFault_);
  addStepControls(*bar);
  bar->addWidget(watch_);
  makeRankTable();
  remark_->setContentsMargins(10, 0, 8, 3);
  setTone(*remark_, Tone::Warning);
  for (QWidget* widget : std::initializer_list<QWidget*>{remark_, link_, fault_, ranks_}) layout->addWidget(widget);
  layout->addWidget(new StepsPanel(workspace_.view()), 1);

  connect(firstFault_, &QToolButton::clicked, &workspace_.job(), &JobController::showFirstFault);
  connect(&workspace_.view(), &ViewState::jobChanged, this, &JobPanel::refresh);
  connect(&workspace_.view(), &ViewState::modelChanged, this, [this] {
    faultSaid_.clear();
    linkSaid_.clear();
    fault_->hide();
    link_->hide();
  });
  connect(&workspace_.job(), &JobController::commandFailed, this,
          [this](const Error& cause) { link_->say(Tone::Danger, tr("This was not sent"), describe(cause)); });
  refresh();
}

void JobPanel::addStepControls(QHBoxLayout& bar) {
  step_->setObjectName("job-step");
  step_->setAccessibleName(tr("Step on show"));
  step_->setToolTip(tr("The step that the other panels show"));
  step_->setPrefix(tr("step "));
  step_->setKeyboardTracking(false);
  follows_->setObjectName("job-newest");
  follows_->setToolTip(tr("Show each step as it comes"));
  bar.addWidget(step_);
  bar.addWidget(follows_);

  JobController& job = workspace_.job();
  connect(step_, &QSpinBox::valueChanged, this,
          [this, &job](int step) { emit workspace_.view().stepRequested(job.query().rank, step); });
  connect(follows_, &QCheckBox::clicked, this, [this, &job](bool follows) {
    job.show(job.query().rank, follows ? std::nullopt : std::optional(step_->value()));
  });
}

QToolButton* JobPanel::makeWatchButton() {
  using Watching = JobController::Watching;
  QToolButton* button = barButton(tr("Watch…"), tr("What the job sends besides its hooks' captures"), "job-watch");
  auto* menu = new QMenu(button);
  JobController& job = workspace_.job();
  const auto add = [&](const QString& name, const QString& text, bool isOn, auto change) {
    QAction* action = menu->addAction(text);
    action->setObjectName(name);
    action->setCheckable(true);
    action->setChecked(isOn);
    connect(action, &QAction::triggered, &job, [&job, change](bool isChecked) {
      Watching watching = job.watching();
      change(watching, isChecked);
      job.setWatching(watching);
    });
    return action;
  };
  add("watch-modules", tr("Statistics of every &module"), job.watching().modules,
      [](Watching& watching, bool isOn) { watching.modules = isOn; });
  add("watch-values", tr("&Values of the selection"), job.watching().valuesOfSelection,
      [](Watching& watching, bool isOn) { watching.valuesOfSelection = isOn; });
  menu->addSeparator();
  auto* group = new QActionGroup(menu);
  for (const int every : {1, 10, 100}) {
    group->addAction(add(QString("watch-every-%1").arg(every),
                         every == 1 ? tr("In each step") : tr("In one step of %1").arg(every),
                         job.watching().every == every, [every](Watching& watching, bool) { watching.every = every; }));
  }
  button->setMenu(menu);
  button->setPopupMode(QToolButton::InstantPopup);
  button->setStyleSheet(button->styleSheet() + "QToolButton::menu-indicator { image: none; }");
  return button;
}

void JobPanel::makeRankTable() {
  ranks_->setObjectName("job-ranks");
  ranks_->setAccessibleName(tr("Ranks"));
  ranks_->setHeaderLabels({tr("Rank"), tr("State"), tr("Step"), tr("Loss"), tr("Grad norm"), tr("Selection"),
                           tr("Dropped"), tr("First fault")});
  ranks_->headerItem()->setToolTip(Selected, tr("The largest |x| that the selected module gave out"));
  ranks_->setItemDelegate(new RowDelegate(ranks_, Qt::ElideRight));
  ranks_->setIconSize({10, 10});
  ranks_->setRootIsDecorated(false);
  ranks_->setUniformRowHeights(true);
  ranks_->setAllColumnsShowFocus(true);
  ranks_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  ranks_->setStyleSheet("QTreeView { border-bottom: 1px solid palette(mid); padding: 0 5px; outline: 0; }");
  constexpr std::array kWidths{48, 62, 58, 64, 76, 70, 64};
  for (int column = Rank; column < FirstFault; ++column) ranks_->setColumnWidth(column, kWidths[column]);
  connect(ranks_, &QTreeWidget::currentItemChanged, this, [this](const QTreeWidgetItem* row) {
    if (row) workspace_.job().show(row->data(Rank, kRankRole).toInt(), workspace_.job().query().step);
  });
}

void JobPanel::refresh() {
  if (!workspace_.view().isJob()) return;
  const live::JobSnapshot& job = *workspace_.view().job();
  title_->setLine(titleOf(job.info), tr("%1\nprocess %2 on %3\n%4")
                                         .arg(titleOf(job.info), QString::number(job.info.pid), toQt(job.info.host),
                                              toQt(job.model->path.string())));
  watch_->setVisible(job.isLive());
  // An answer to an older question would undo what the user has just chosen.
  if (job.query == workspace_.job().query()) {
    refreshStep(job);
    refreshRanks(job);
  }
  refreshFault(job);
  refreshLink(job);
}

void JobPanel::refreshStep(const live::JobSnapshot& job) {
  follows_->setChecked(!job.query.step);
  step_->setEnabled(job.shown != nullptr);
  follows_->setEnabled(job.shown != nullptr);
  const bool isOtherStep = job.shown && job.query.step && job.query.direction == 0 && job.shown->step != job.query.step;
  remark_->setLine(
      isOtherStep
          ? tr("Step %1 was not received or is no longer kept. This is the nearest.").arg(formatCount(*job.query.step))
          : QString());
  if (!job.shown) return;
  const bool isBeingTyped = step_->hasFocus() && step_->cleanText() != QString::number(step_->value());
  if (isBeingTyped) return;
  const StepCurves& curves = job.ranks.at(job.shown->rank).curves;
  const QSignalBlocker quiet(step_);
  step_->setRange(std::min(curves.firstStep, job.shown->step), std::max(curves.last.step, job.shown->step));
  step_->setValue(job.shown->step);
}

void JobPanel::refreshRanks(const live::JobSnapshot& job) {
  const int count = static_cast<int>(job.ranks.size());
  ranks_->setVisible(job.info.ranks > 1);
  const QSignalBlocker quiet(ranks_);
  while (ranks_->topLevelItemCount() > count) delete ranks_->takeTopLevelItem(count);
  while (ranks_->topLevelItemCount() < count) ranks_->addTopLevelItem(new QTreeWidgetItem);
  const std::vector<int> first = job.firstWrongRanks();
  int position = 0;
  for (const auto& [number, rank] : job.ranks) {
    QTreeWidgetItem* row = ranks_->topLevelItem(position++);
    fillRow(*row, job, number, std::ranges::count(first, number) > 0);
    if (number == job.query.rank && ranks_->currentItem() != row) ranks_->setCurrentItem(row);
  }
  const int rows = std::min(count, kMostRowsInView);
  ranks_->setFixedHeight(ranks_->header()->sizeHint().height() + rows * RowDelegate::kRowHeight + 2);
}

void JobPanel::refreshFault(const live::JobSnapshot& job) {
  const QString fault = firstFaultOf(job);
  const live::SavedFault* saved = savedFaultOf(job);
  firstFault_->setVisible(!fault.isEmpty());
  const QString news = fault + (saved ? "\n" : "");
  if (std::exchange(faultSaid_, news) == news) return;
  const Path session = saved ? findSession(*saved, job.model->path) : Path();
  fault_->say(Tone::Danger, fault, saved && session.empty() ? whyNotReplayed(*saved, job.info) : QString());
  if (!session.empty()) fault_->offer(tr("Diagnose it"), [this, session] { emit diagnosisAskedFor(session); });
}

void JobPanel::refreshLink(const live::JobSnapshot& job) {
  const QString why = job.failure ? describe(*job.failure) : QString();
  const QString title = job.failure    ? tr("No more can be read. What came before stays on show.")
                        : hasDied(job) ? tr("The job was killed or the connection broke. What it sent stays on show.")
                                       : QString();
  if (std::exchange(linkSaid_, title + why) == title + why) return;
  if (title.isEmpty()) return link_->hide();
  link_->say(job.failure ? Tone::Danger : Tone::Warning, title, why);
}

}  // namespace hookscope::ui
