#include "ui/panels/steps_panel.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QEvent>
#include <algorithm>
#include <cmath>

#include "core/live/snapshot.h"
#include "ui/models/curve_plot.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/chart.h"

namespace hookscope::ui {
namespace {

constexpr int kMeasureRole = Qt::UserRole;
constexpr int kHookRole = Qt::UserRole + 1;
/// More lines than this cannot be told apart. The rank on show and those with a fault of their own are always drawn.
constexpr int kMostRanksDrawn = 8;

template <class Key>
const MagnitudeCurves* findIn(const std::map<Key, MagnitudeCurves>& all, const Key& key) {
  const auto found = all.find(key);
  return found == all.end() ? nullptr : &found->second;
}

}  // namespace

StepsPanel::StepsPanel(ViewState& state, QWidget* parent)
    : QWidget(parent),
      state_(state),
      measures_(new QComboBox),
      summary_(plainLabel({}, Tone::Muted)),
      chart_(new Chart),
      note_(new EmptyNote(*chart_)),
      refresh_([this] { rebuild(); }) {
  QVBoxLayout* layout = panelLayout(*this);
  QHBoxLayout* bar = addBar(*layout);
  measures_->setObjectName("measure");
  measures_->setAccessibleName("What to plot");
  measures_->setMinimumContentsLength(16);
  summary_->setObjectName("steps-summary");
  summary_->setMinimumWidth(1);
  bar->addWidget(measures_);
  bar->addWidget(summary_);
  bar->addWidget(chart_->createLegend(), 1);
  layout->addWidget(chart_, 1);
  chart_->setAccessibleName("Training steps");
  chart_->setDescriber([this](double x) { return describe(x); });

  connect(measures_, &QComboBox::currentIndexChanged, this, [this] {
    isChosenByUser_ = true;
    refresh_.now();
    chart_->resetZoomOfY();
  });
  connect(chart_, &Chart::clicked, this, &StepsPanel::choose);
  connect(chart_, &Chart::stepped, this, [this](int direction) {
    if (state_.isJob() && state_.job()->shown)
      emit state_.stepRequested(shownRank(), state_.job()->shown->step + direction);
  });
  connect(chart_, &Chart::menuRequested, this, [this](double x, const QPoint& where) {
    const SiteId site = peakSiteAt(x);
    if (site == kNoSite) return chart_->offerFormats(where);
    emit state_.siteMenuRequested(site, where);
  });
  connect(&state, &ViewState::modelChanged, chart_, &Chart::resetZoom);
  connect(&state, &ViewState::traceReset, this, [this] {
    if (!state_.isJob()) refresh_.soon();
  });
  connect(&state, &ViewState::traceGrew, this, [this] {
    if (!state_.isJob()) state_.trace()->state() == Trace::State::Running ? refresh_.soon() : refresh_.now();
  });
  connect(&state, &ViewState::jobChanged, this, [this] {
    if (isVisible()) refresh_.now();
  });
  rebuild();
}

void StepsPanel::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) refresh_.soon();
  QWidget::changeEvent(event);
}

void StepsPanel::showEvent(QShowEvent* /*event*/) {
  if (state_.isJob()) refresh_.now();
}

int StepsPanel::shownRank() const {
  const live::JobSnapshot& job = *state_.job();
  return job.ranks.contains(job.query.rank) ? job.query.rank : job.ranks.begin()->first;
}

const StepCurves& StepsPanel::curves() const {
  static const StepCurves none;
  if (state_.isJob()) return state_.job()->ranks.at(shownRank()).curves;
  return state_.trace() ? state_.trace()->curves() : none;
}

StepsPanel::Measure StepsPanel::measure() const {
  return static_cast<Measure>(measures_->currentData(kMeasureRole).toInt());
}

const MagnitudeCurves* StepsPanel::magnitudesIn(const StepCurves& curves) const {
  if (measure() == Hook) return findIn(curves.hooks, measures_->currentData(kHookRole).toString().toStdString());
  if (measure() < Output || !state_.isJob()) return nullptr;
  return findIn(measure() == Output ? curves.outputs : curves.gradients, state_.job()->query.site);
}

const Curve* StepsPanel::curveIn(const StepCurves& curves) const {
  if (measure() == Loss) return &curves.loss;
  if (measure() == GradientNorm) return &curves.gradientNorm;
  if (measure() == LossScale) return &curves.scale;
  const MagnitudeCurves* magnitudes = magnitudesIn(curves);
  return magnitudes ? &magnitudes->largest : nullptr;
}

void StepsPanel::listMeasures() {
  const StepCurves& all = curves();
  std::vector<std::tuple<QString, Measure, QString>> items;
  const bool hasLoss = !all.loss.stretches().empty();
  const bool hasNorm = !all.gradientNorm.stretches().empty() || all.skippedSteps > 0;
  if (hasLoss) items.emplace_back("Loss", Loss, QString());
  if (hasNorm) items.emplace_back("Gradient norm", GradientNorm, QString());
  if (hasLoss) items.emplace_back("Loss scale", LossScale, QString());
  QStringList hooks;
  if (state_.isJob()) {
    items.emplace_back("Output of the selection", Output, QString());
    items.emplace_back("Gradient of the selection", Gradient, QString());
    for (const live::HookInForce& hook : state_.job()->hooks) hooks << toQt(hook.spec.name);
    for (const auto& [name, magnitudes] : all.hooks) hooks << toQt(name);
    hooks.removeDuplicates();
  } else {
    for (const HookSummary& hook : state_.trace()->hookSummaries()) hooks << toQt(hook.name);
  }
  for (const QString& name : hooks) items.emplace_back("Hook: " + name, Hook, name);

  bool isListed = std::ssize(items) == measures_->count();
  for (int i = 0; isListed && i < measures_->count(); ++i) isListed = measures_->itemText(i) == std::get<0>(items[i]);
  if (isListed) return;
  const QSignalBlocker quiet(measures_);
  const QString chosen = isChosenByUser_ ? measures_->currentText() : QString();
  measures_->clear();
  for (const auto& [text, kind, hook] : items) {
    measures_->addItem(text, static_cast<int>(kind));
    measures_->setItemData(measures_->count() - 1, hook, kHookRole);
  }
  measures_->setCurrentIndex(std::max(0, measures_->findText(chosen)));
}

void StepsPanel::rebuild() {
  const Trace* trace = state_.trace();
  const StepCurves& all = curves();
  if (all.steps > 0) listMeasures();
  measures_->setHidden(measures_->count() == 0);
  summary_->setText(summary());
  ChartData data{.x = chart_->data().x};
  if (all.steps > 0 && measures_->count() > 0) plot(data);
  const auto isEmpty = [](const ChartSeries& series) { return series.points.empty(); };
  note_->setText(std::ranges::all_of(data.series, isEmpty) && data.markers.empty() ? whyEmpty() : QString());
  chart_->setData(std::move(data));

  const live::ShownStep* shown = state_.isJob() && state_.job()->query.step ? state_.job()->shown.get() : nullptr;
  chart_->setSelected(shown ? std::optional(Span{shown->step - 0.5, shown->step + 0.5}) : std::nullopt);
  const PauseEvent* pause = trace && !state_.isJob() ? trace->currentPause() : nullptr;
  chart_->setPaused(pause ? std::optional<double>(pause->place.step) : std::nullopt);
}

void StepsPanel::plot(ChartData& data) const {
  using Style = ChartSeries::Style;
  const StepCurves& own = curves();
  const bool isLog = measure() != Loss;
  data.axis = ChartData::Axis::Counts;
  data.x = {own.firstStep - 0.5, std::max(own.last.steps, own.last.step + 1) - 0.5};
  const auto draw = [&](const StepCurves& from, const QString& name, const QColor& colour) {
    const Curve* curve = curveIn(from);
    if (!curve) return;
    data.addLineWithDots({name, Style::Line, colour, pointsOf(*curve, isLog)});
    markFlaws(data, *curve, isLog);
  };
  if (state_.isJob() && state_.job()->ranks.size() > 1) {
    int drawn = 0;
    for (const auto& [number, rank] : state_.job()->ranks) {
      if (rank.curves.steps == 0) continue;
      data.x = {std::min(data.x.low, rank.curves.firstStep - 0.5), std::max(data.x.high, rank.curves.last.step + 0.5)};
      const bool standsOut = number == shownRank() || (rank.fault && rank.fault->isOwn && drawn < 2 * kMostRanksDrawn);
      if (drawn >= kMostRanksDrawn && !standsOut) continue;
      draw(rank.curves, QString("rank %1").arg(number), colourOfRank(number));
      ++drawn;
    }
  } else {
    const MagnitudeCurves* magnitudes = magnitudesIn(own);
    if (magnitudes)
      data.series = {{"RMS", Style::DashedLine, colours().muted, pointsOf(magnitudes->rootMeanSquare, true)}};
    draw(own, magnitudes ? "largest |x|" : measures_->currentText().toLower(), colours().accent);
  }
  if (curveIn(own)) markSkips(data, own.skips);
  isLog ? data.fitLogY() : data.fitY();
}

QString StepsPanel::whyEmpty() const {
  if (curves().steps == 0) {
    return state_.isJob()
               ? "Each call of the job's model shows here as a step."
               : "Set a loss and a number of training steps under Set-up. Each step then shows here as it ends.";
  }
  if (measures_->count() == 0) return "These steps have no loss. Attach a hook to plot what it sees in each.";
  if (measure() == Hook) return "This hook has captured no floats. Turn it on and set its capture to “stats”.";
  if (measure() == Gradient)
    return "No gradient of the selection has come. Select a module or a parameter in the tree.";
  return "No float output of the selection has come. Select a module in the tree.";
}

QString StepsPanel::summary() const {
  const StepCurves& all = curves();
  if (all.steps == 0) return {};
  const QString skipped = all.skippedSteps > 0 ? ", " + formatCount(all.skippedSteps) + " skipped" : "";
  if (!state_.isJob()) {
    return QString("%1 of %2").arg(formatCount(all.steps), formatCount(all.last.steps, "step")) + skipped +
           (all.last.hasLoss ? " · loss " + formatNumber(all.last.loss) : "");
  }
  const int64_t dropped = state_.job()->ranks.at(shownRank()).dropped;
  return formatCount(all.steps, "step") + skipped + (dropped > 0 ? ", " + formatCount(dropped) + " dropped" : "");
}

SiteId StepsPanel::peakSiteAt(double x) const {
  const Curve* curve = measure() == Hook ? curveIn(curves()) : nullptr;
  const Curve::Stretch* stretch = curve ? curve->at(static_cast<int>(std::lround(x))) : nullptr;
  return stretch ? stretch->highSite : kNoSite;
}

void StepsPanel::choose(double x) {
  constexpr double kReachInPixels = 4;
  if (const Curve* curve = curveIn(curves()); curve && state_.isJob()) {
    const int step = stepNear(*curve, x, kReachInPixels * chart_->visibleX().length() / chart_->width());
    emit state_.stepRequested(shownRank(), step);
    x = step;
  }
  if (const SiteId site = peakSiteAt(x); site != kNoSite) state_.select({site});
}

QString StepsPanel::describe(double x) const {
  const StepCurves& all = curves();
  const int step = static_cast<int>(std::lround(x));
  const Curve* curve = curveIn(all);
  const Curve::Stretch* stretch = curve && curve->at(step) ? curve->at(step) : all.skips.at(step);
  if (!stretch) return {};
  QStringList lines{stretch->first < stretch->last
                        ? QString("Steps %1 to %2").arg(formatCount(stretch->first), formatCount(stretch->last))
                        : "Step " + formatCount(step) +
                              (all.skips.at(step) ? ", skipped: a gradient was not finite" : "")};
  const auto add = [&](const QString& name, const Curve& from, int digits, const QString& more = {}) {
    if (from.at(step)) lines << name + "  " + valueAt(from, step, digits) + more;
  };
  add("loss", all.loss, 6);
  add("gradient norm", all.gradientNorm, 4);
  add("loss scale", all.scale, 8);
  if (const MagnitudeCurves* magnitudes = magnitudesIn(all)) {
    const SiteId site = stretch->highSite;
    add("largest |x|", magnitudes->largest, 4,
        site == kNoSite ? "" : " at " + toQt(state_.trace()->sites()[site].label()));
    add("RMS", magnitudes->rootMeanSquare, 4);
  }
  if (!state_.isJob() && step < std::ssize(state_.trace()->steps()) && state_.trace()->steps()[step].token) {
    lines << "token  “" + toQt(state_.trace()->steps()[step].tokenText) + "”";
  }
  return lines.join('\n');
}

}  // namespace hookscope::ui
