#include "ui/panels/steps_panel.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QEvent>
#include <algorithm>
#include <cmath>

#include "ui/models/health.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/chart.h"

namespace hookscope::ui {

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
  measures_->addItems({"Loss", "Gradient norm", "Loss scale"});
  bar->addWidget(measures_);
  bar->addWidget(summary_);
  bar->addWidget(chart_->createLegend(), 1);
  layout->addWidget(chart_, 1);
  chart_->setAccessibleName("Training steps");
  chart_->setDescriber([this](double x) { return describe(x); });

  connect(measures_, &QComboBox::currentIndexChanged, this, [this] {
    refresh_.now();
    chart_->resetZoomOfY();
  });
  connect(chart_, &Chart::clicked, this, [this](double x) {
    if (const HookStep* step = hookStepAt(x)) state_.select({step->peakSite});
  });
  connect(chart_, &Chart::menuRequested, this, [this](double x, const QPoint& where) {
    if (const HookStep* step = hookStepAt(x)) emit state_.siteMenuRequested(step->peakSite, where);
  });
  connect(&state, &ViewState::modelChanged, chart_, &Chart::resetZoom);
  connect(&state, &ViewState::traceReset, this, [this] {
    // The same trace has only moved on to its next step, and keeps its hooks' events.
    if (std::exchange(traceRead_, state_.trace()) != state_.trace()) {
      hooks_.clear();
      hooksRead_ = 0;
    }
    refresh_.soon();
  });
  connect(&state, &ViewState::traceGrew, this,
          [this] { state_.trace()->state() == Trace::State::Running ? refresh_.soon() : refresh_.now(); });
  traceRead_ = state.trace();
  rebuild();
}

void StepsPanel::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) refresh_.soon();
  QWidget::changeEvent(event);
}

void StepsPanel::readHooks() {
  for (const auto& events = state_.trace()->all().hooks; hooksRead_ < events.size(); ++hooksRead_) {
    const HookEvent& event = *events[hooksRead_];
    for (const Capture& capture : event.captures) {
      if (!isFloat(capture.handed.dtype) || looksMasked(capture.handed)) continue;
      HookStep& step = hooks_[toQt(event.name)][event.place.step];
      if (capture.handed.statistics.absMax() >= step.magnitudes.max) step.peakSite = event.place.site;
      addMagnitudes(step.magnitudes, capture.handed.statistics);
    }
  }
}

void StepsPanel::listMeasures() {
  QStringList names;
  for (const HookSummary& hook : state_.trace()->hookSummaries()) names << toQt(hook.name);
  QStringList listed;
  for (int i = FirstHook; i < measures_->count(); ++i) listed << measures_->itemData(i).toString();
  if (names == listed) return;
  const QSignalBlocker quiet(measures_);
  const QString chosen = measures_->currentText();
  while (measures_->count() > FirstHook) measures_->removeItem(FirstHook);
  for (const QString& name : names) measures_->addItem("Hook: " + name, name);
  measures_->setCurrentIndex(std::max(0, measures_->findText(chosen)));
}

void StepsPanel::rebuild() {
  const Trace* trace = state_.trace();
  if (!trace || trace->steps().empty()) {
    summary_->clear();
    note_->setText("Set a loss and a number of training steps under Set-up. Each step then shows here as it ends.");
    chart_->setData({.x = chart_->data().x});
    return;
  }
  readHooks();
  listMeasures();
  const std::vector<StepEvent>& steps = trace->steps();
  ChartData data{.x = {-0.5, steps.back().steps - 0.5}, .axis = ChartData::Axis::Counts};
  measures_->currentIndex() < FirstHook ? plotSteps(data) : plotHook(data);
  const bool isEmpty = data.series.back().points.empty() && data.markers.empty();
  note_->setText(isEmpty && measures_->currentIndex() >= FirstHook
                     ? "This hook has captured no floats. Turn it on and set its capture to “stats”."
                     : "");
  int skipped = 0;
  for (const StepEvent& step : steps) {
    if (step.skipped) data.markers.push_back({QPointF(step.step, INFINITY), Mark::Overflow});
    skipped += step.skipped;
  }
  summary_->setText(QString("%1 of %2").arg(formatCount(std::ssize(steps)), formatCount(steps.back().steps, "step")) +
                    (skipped > 0 ? QString(", %1 skipped").arg(skipped) : "") + " · loss " +
                    formatNumber(steps.back().loss));
  chart_->setData(std::move(data));
  chart_->setPaused(trace->currentPause() ? std::optional<double>(trace->currentPause()->place.step) : std::nullopt);
}

void StepsPanel::plotSteps(ChartData& data) const {
  const int measure = measures_->currentIndex();
  ChartSeries series{measures_->currentText().toLower(), ChartSeries::Style::Line, colours().accent};
  for (const StepEvent& step : state_.trace()->steps()) {
    const double value = measure == Loss ? step.loss : (measure == LossScale ? step.scale : step.gradientNorm);
    if (!std::isfinite(value)) {
      if (!step.skipped)
        data.markers.push_back({QPointF(step.step, INFINITY), std::isnan(value) ? Mark::Nan : Mark::Infinity});
    } else if (measure != Loss && value <= 0) {
      data.markers.push_back({QPointF(step.step, -INFINITY), Mark::Zero});
    } else {
      series.points << QPointF(step.step, value);
    }
  }
  data.addLineWithDots(series);
  measure == Loss ? data.fitY() : data.fitLogY();
}

void StepsPanel::plotHook(ChartData& data) const {
  ChartSeries typical{"RMS", ChartSeries::Style::DashedLine, colours().muted};
  ChartSeries largest{"largest |x|", ChartSeries::Style::Line, colours().accent};
  if (const auto hook = hooks_.find(measures_->currentData().toString()); hook != hooks_.end()) {
    for (const auto& [step, seen] : hook->second) {
      const Statistics& s = seen.magnitudes;
      if (s.finite() < s.count) {
        data.markers.push_back({QPointF(step, INFINITY), markOfNonFinite(s)});
      } else if (s.max == 0) {
        data.markers.push_back({QPointF(step, -INFINITY), Mark::Zero});
      }
      if (s.max == 0) continue;
      typical.points << QPointF(step, rootMeanSquare(s));
      largest.points << QPointF(step, s.max);
    }
  }
  data.series = {typical};
  data.addLineWithDots(largest);
  data.fitLogY();
}

const StepsPanel::HookStep* StepsPanel::hookStepAt(double x) const {
  const auto hook = hooks_.find(measures_->currentData().toString());
  if (hook == hooks_.end()) return nullptr;
  const auto step = hook->second.find(static_cast<int>(std::lround(x)));
  return step == hook->second.end() ? nullptr : &step->second;
}

QString StepsPanel::describe(double x) const {
  const long position = std::lround(x);
  if (!state_.trace() || position < 0 || position >= std::ssize(state_.trace()->steps())) return {};
  const StepEvent& step = state_.trace()->steps()[position];
  QStringList lines{QString("Step %1").arg(step.step) + (step.skipped ? ", skipped: a gradient was not finite" : ""),
                    "loss  " + formatNumber(step.loss, 6), "gradient norm  " + formatNumber(step.gradientNorm),
                    "loss scale  " + formatNumber(step.scale, 8)};
  if (const HookStep* hook = hookStepAt(x)) {
    const Statistics& s = hook->magnitudes;
    lines << "largest |x|  " + formatNumber(s.max) + " at " + toQt(state_.trace()->sites()[hook->peakSite].label())
          << "RMS  " + formatNumber(rootMeanSquare(s));
    if (s.finite() < s.count) lines << formatCount(s.nan) + " NaN, " + formatCount(s.inf) + " infinite";
  }
  return lines.join('\n');
}

}  // namespace hookscope::ui
