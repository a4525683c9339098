#include "ui/features/comparison/sweep_panel.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QEvent>
#include <QHeaderView>
#include <QLabel>
#include <QProgressBar>
#include <QSplitter>
#include <QToolButton>
#include <QTreeWidget>
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/threads.h"
#include "ui/models/overview.h"
#include "ui/theme/theme.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/code_edit.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {

SweepPanel::SweepPanel(Workspace& workspace)
    : workspace_(workspace),
      hooks_(choiceBox("sweep-hook", {})),
      value_(new CodeEdit("sweep-value", {})),
      start_(barButton(tr("Sweep"), tr("Try the edit at each of the hook's sites alone"), "start-sweep")),
      progress_(new QProgressBar),
      summary_(wrappedLabel()),
      table_(new QTreeWidget),
      chart_(new Chart),
      job_([this](const QString& why) { finish(why); }) {
  QVBoxLayout* layout = panelLayout(*this);
  QHBoxLayout* bar = addBar(*layout);
  hooks_->setAccessibleName(tr("Hook"));
  hooks_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  hooks_->setMinimumContentsLength(14);
  value_->setAccessibleName(tr("Value"));
  value_->setToolTip(tr("One number from outputs, inputs or grads['name'], such as outputs[0][0, 3]"));
  bar->addWidget(plainLabel(tr("Hook")));
  bar->addWidget(hooks_);
  bar->addWidget(plainLabel(tr("Value")));
  bar->addWidget(value_, 1);
  bar->addWidget(start_);
  progress_->setTextVisible(false);
  progress_->setFixedHeight(4);
  layout->addWidget(progress_);
  summary_->setObjectName("sweep-summary");
  summary_->setContentsMargins(8, 2, 8, 2);
  layout->addWidget(summary_);
  layout->addWidget(makeResults(), 1);

  connect(start_, &QToolButton::clicked, this, [this] { cancellation_ ? finish({}) : start(); });
  connect(value_, &CodeEdit::submitted, this, &SweepPanel::start);
  connect(&workspace, &Workspace::sessionChanged, this, &SweepPanel::listHooks);
  connect(&workspace.view(), &ViewState::selectionChanged, this, &SweepPanel::showSelection);
  connect(&workspace.view(), &ViewState::modelChanged, this, [this] {
    sweep_ = {};
    finish({});
  });
  showSweep();
}

QWidget* SweepPanel::makeResults() {
  table_->setObjectName("sweep-table");
  table_->setAccessibleName(tr("Effect by site"));
  table_->setHeaderLabels({tr("Site"), tr("Value"), tr("Effect")});
  table_->setItemDelegate(new RowDelegate(table_, Qt::ElideLeft));
  table_->setRootIsDecorated(false);
  table_->setUniformRowHeights(true);
  table_->header()->setStretchLastSection(false);
  table_->header()->setSectionResizeMode(0, QHeaderView::Stretch);
  for (const int column : {1, 2}) table_->setColumnWidth(column, fontMetrics().horizontalAdvance("-8.888e-8") + 12);
  chart_->setObjectName("sweep-chart");
  chart_->setAccessibleName(tr("Effect by site"));
  chart_->setDescriber([this](double x) {
    const QTreeWidgetItem* item = table_->topLevelItem(static_cast<int>(std::lround(x)));
    return item == nullptr ? QString()
                           : tr("%1\nvalue  %2\neffect  %3").arg(item->text(0), item->text(1), item->text(2));
  });
  connect(chart_, &Chart::clicked, this, [this](double x) { selectPoint(static_cast<int>(std::lround(x))); });
  connect(chart_, &Chart::stepped, this, [this](int step) { selectPoint(table_->currentIndex().row() + step); });
  connect(table_, &QTreeWidget::itemSelectionChanged, this, [this] {
    if (const auto items = table_->selectedItems(); !items.empty()) selectPoint(table_->indexOfTopLevelItem(items[0]));
  });

  auto* splitter = new QSplitter;
  splitter->setHandleWidth(1);
  splitter->addWidget(table_);
  splitter->addWidget(chart_);
  splitter->setSizes({4600, 5400});
  auto* results = new QWidget;
  panelLayout(*results)->addWidget(splitter);
  note_ = new EmptyNote(*results);
  return results;
}

void SweepPanel::listHooks() {
  const QVariant chosen = hooks_->currentData();
  hooks_->clear();
  for (const HookSpec& hook : workspace_.check().runnable.hooks) {
    if (hook.edit.empty() || hook.kind == HookKind::StateDict) continue;
    const auto sites = std::ssize(workspace_.check().hooks.at(hook.id).sites);
    hooks_->addItem(QString("%1 (%2)").arg(toQt(hook.name), formatCount(sites, "site")), toQt(hook.name));
  }
  hooks_->setCurrentIndex(std::max(0, hooks_->findData(chosen)));
  if (workspace_.hasRunnableModel()) {
    const std::optional<BackwardSpec>& backward = workspace_.check().runnable.backward;
    value_->setPlaceholderText(toQt(backward ? backward->loss : defaultLoss(workspace_.model()->graph)));
  }
  showSweep();
}

void SweepPanel::start() {
  if (hooks_->count() == 0) return;
  stop();
  sweep_ = {};
  failure_.clear();
  cancellation_ = std::make_shared<compare::Cancellation>();
  const std::string value = value_->value().empty() ? value_->placeholderText().toStdString() : value_->value();
  job_.start([this, model = workspace_.view().model(), session = workspace_.check().runnable, value,
              hook = hooks_->currentData().toString().toStdString(), cancellation = cancellation_] {
    adoptThreadCount();
    sweepHook(model, session, hook, value, *cancellation, [&](const compare::Sweep& sweep) {
      compare::Sweep news{sweep.hook, sweep.value, sweep.baseline, sweep.other, sweep.sites};
      if (!sweep.points.empty()) news.points = {sweep.points.back()};
      // The panel cancels before it goes, and on the same thread as this runs.
      QMetaObject::invokeMethod(qApp, [this, cancellation, news] {
        if (cancellation->isCancelled()) return;
        if (news.points.empty()) sweep_ = news;
        sweep_.points.insert(sweep_.points.end(), news.points.begin(), news.points.end());
        refresh_.soon();
      });
    });
    return [this] { finish({}); };
  });
  chart_->resetZoom();
  showSweep();
}

void SweepPanel::stop() {
  job_.cancel();
  if (cancellation_) std::exchange(cancellation_, nullptr)->cancel();
}

void SweepPanel::finish(const QString& failure) {
  stop();
  failure_ = failure;
  showSweep();
}

void SweepPanel::showSweep() {
  const auto done = static_cast<int>(sweep_.points.size());
  start_->setText(cancellation_ ? tr("Cancel") : tr("Sweep"));
  start_->setEnabled(cancellation_ || hooks_->count() > 0);
  progress_->setVisible(cancellation_ != nullptr);
  progress_->setRange(0, static_cast<int>(sweep_.sites));
  progress_->setValue(done);

  QString summary;
  if (done > 0) {
    summary = tr("Without hook “%1” the value is %2").arg(toQt(sweep_.hook), formatNumber(sweep_.baseline));
    summary += sweep_.other ? tr(", and in the other run %1.").arg(formatNumber(*sweep_.other)) : ".";
    const compare::SweepPoint* strongest = sweep_.strongest();
    summary +=
        strongest ? tr(" The largest effect is at %1.").arg(toQt(strongest->label)) : tr(" No site has an effect.");
    if (sweep_.points.size() < sweep_.sites) summary += tr(" %1 of %2 sites were tried.").arg(done).arg(sweep_.sites);
  }
  showText(*summary_, failure_.isEmpty() ? summary : failure_);
  setTone(*summary_, failure_.isEmpty() ? Tone::Normal : Tone::Danger);

  QString note = cancellation_ ? tr("Running without the hook first…")
                               : tr("Press Sweep to try the hook's edit at each of its sites alone.");
  if (hooks_->count() == 0) {
    note = tr("Add a hook with an edit and a pattern, such as output = 0 at layers.*, to see which site matters most.");
  }
  note_->setText(done > 0 ? "" : note);

  if (table_->topLevelItemCount() > done) table_->clear();
  for (int i = table_->topLevelItemCount(); i < done; ++i) {
    const compare::SweepPoint& point = sweep_.points[i];
    auto* item =
        new QTreeWidgetItem(table_, {toQt(point.label), point.value ? formatNumber(*point.value) : tr("failed"),
                                     point.value ? formatNumber(*point.value - sweep_.baseline, 3) : ""});
    for (const int column : {0, 1})
      item->setToolTip(column, plainTooltip(toQt(point.value ? point.label : point.failure)));
  }
  plot();
  showSelection();
}

void SweepPanel::plot() {
  ChartData data{.x = {-0.5, static_cast<double>(std::max<size_t>(sweep_.sites, 1)) - 0.5}};
  if (sweep_.points.empty()) return chart_->setData(data);
  const Outline& outline = *Overview::of(workspace_.view()).outline();
  ChartSeries line{tr("value"), ChartSeries::Style::Line, colours().accent};
  for (size_t i = 0; i < sweep_.points.size(); ++i) {
    const auto x = static_cast<double>(i);
    const compare::SweepPoint& point = sweep_.points[i];
    const SiteId block = outline[point.site].block;
    const QString zone = outline.title(block == kNoSite ? point.site : block);
    if (data.zones.empty() || data.zones.back().label != zone) data.zones.push_back({{x - 0.5, x}, zone});
    data.zones.back().x.high = x + 0.5;
    if (point.value && std::isfinite(*point.value)) {
      line.points << QPointF(x, *point.value);
    } else {
      data.markers.push_back({{x, INFINITY}, point.value ? Mark::Nan : Mark::Failure});
    }
  }
  if (std::isfinite(sweep_.baseline)) data.guides.push_back({sweep_.baseline, tr("without the hook"), colours().muted});
  if (sweep_.other && std::isfinite(*sweep_.other))
    data.guides.push_back({*sweep_.other, tr("other run"), colours().success});
  // The levels count for the axis as the points do.
  data.series = {line};
  for (const ChartData::Guide& guide : data.guides) data.series[0].points << QPointF(0, guide.y);
  data.fitY();
  data.series.clear();
  data.addLineWithDots(line);
  chart_->setData(std::move(data));
}

void SweepPanel::selectPoint(int point) {
  if (point < 0 || point >= std::ssize(sweep_.points)) return;
  if (workspace_.view().selection().site != sweep_.points[point].site)
    workspace_.view().select({sweep_.points[point].site});
}

void SweepPanel::showSelection() {
  const auto found = std::ranges::find(sweep_.points, workspace_.view().selection().site, &compare::SweepPoint::site);
  const auto point = static_cast<int>(found - sweep_.points.begin());
  table_->setCurrentItem(table_->topLevelItem(point));
  chart_->setSelected(found == sweep_.points.end() ? std::nullopt : std::optional(Span{point - 0.5, point + 0.5}));
}

void SweepPanel::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange && !sweep_.points.empty()) plot();
  QWidget::changeEvent(event);
}

}  // namespace hookscope::ui
