#include "ui/shell/status_bar.h"

#include <QLabel>
#include <QProgressBar>

#include "ui/models/job_text.h"
#include "ui/models/notices.h"
#include "ui/panels/paused_panel.h"
#include "ui/state/naming.h"

namespace hookscope::ui {
namespace {

constexpr int kProgressSteps = 1000;
/// For a progress bar that can only show that something is going on.
constexpr double kUnknown = -1;

}  // namespace

QString describe(const ResultEvent& result) {
  QStringList parts{formatCount(result.opsRun + result.opsReused, "op")};
  if (result.opsReused > 0) parts.last() += QObject::tr(" (%1 reused)").arg(formatCount(result.opsReused));
  if (result.loss) {
    parts << QObject::tr("forward %1").arg(formatSeconds(result.forwardSeconds))
          << QObject::tr("backward %1").arg(formatSeconds(result.backwardSeconds))
          << QObject::tr("loss %1").arg(formatNumber(*result.loss));
  } else {
    parts << formatSeconds(result.forwardSeconds);
  }
  parts << QObject::tr("%1 captured").arg(formatBytes(result.keptBytes));
  return parts.join(" · ");
}

StatusBar::StatusBar(Workspace& workspace)
    : workspace_(workspace),
      activity_(plainLabel()),
      progress_(new QProgressBar),
      mode_(plainLabel(tr("Train mode"), Tone::Warning)),
      agreement_(plainLabel()) {
  setSizeGripEnabled(false);
  activity_->setObjectName("activity");
  agreement_->setObjectName("agreement");
  mode_->setObjectName("train-mode");
  mode_->setToolTip(tr("The model was exported with dropout or batch statistics on"));
  activity_->setMinimumWidth(1);
  for (QLabel* label : {activity_, mode_, agreement_}) label->setContentsMargins(6, 0, 6, 0);
  progress_->setTextVisible(false);
  progress_->setFixedSize(140, 6);
  addPermanentWidget(activity_, 1);
  addPermanentWidget(progress_);
  addPermanentWidget(mode_);
  addPermanentWidget(agreement_);

  connect(&workspace_, &Workspace::activityChanged, this, &StatusBar::refresh);
  connect(&workspace_.runs(), &RunController::stateChanged, this, &StatusBar::refresh);
  connect(&workspace_.view(), &ViewState::traceGrew, this, &StatusBar::refresh);
  connect(&workspace_.view(), &ViewState::jobChanged, this, &StatusBar::refresh);
  refresh();
}

void StatusBar::refresh() {
  mode_->setVisible(workspace_.model() && workspace_.model()->isTraining);
  refreshActivity();
  refreshAgreement();
}

void StatusBar::showActivity(const QString& text, Tone tone, std::optional<double> fraction) {
  activity_->setText(text);
  setTone(*activity_, tone);
  progress_->setVisible(fraction.has_value());
  progress_->setMaximum(fraction == kUnknown ? 0 : kProgressSteps);
  if (!fraction || *fraction < 0) return;
  // setValue() paints at once, and with it whatever else in the window waits to be painted.
  progress_->setUpdatesEnabled(false);
  progress_->setValue(qRound(*fraction * kProgressSteps));
  progress_->setUpdatesEnabled(true);
}

void StatusBar::refreshActivity() {
  const Trace* trace = workspace_.view().trace();
  if (const Path& file = workspace_.fileBeingOpened(); !file.empty()) {
    showActivity(tr("Opening %1…").arg(nameOfFile(file)), Tone::Normal, kUnknown);
  } else if (!trace) {
    showActivity({}, Tone::Muted);
  } else if (const auto& job = workspace_.view().job()) {
    const PauseEvent* pause = workspace_.runs().currentPause();
    const QString rank = pause && job->info.ranks > 1 ? tr(", on rank %1").arg(pause->place.rank) : QString();
    showActivity(pause ? tr("Paused %1").arg(placeOfPause(trace->sites(), *pause) + rank) : describe(*job),
                 pause || job->failure || hasDied(*job) ? Tone::Warning : Tone::Normal,
                 job->fractionRead < 1 ? std::optional(job->fractionRead) : std::nullopt);
  } else if (const PauseEvent* pause = workspace_.runs().currentPause()) {
    showActivity(tr("Paused %1").arg(placeOfPause(trace->sites(), *pause)), Tone::Warning, trace->progress().fraction);
  } else if (workspace_.runs().state() == RunController::State::Running) {
    const bool hasEnded = trace->state() != Trace::State::Running && trace->state() != Trace::State::Paused;
    const ProgressEvent progress = hasEnded ? ProgressEvent{} : trace->progress();
    QString text =
        progress.phase == Phase::Forward ? tr("Running the forward pass…") : tr("Running the backward pass…");
    if (!hasEnded && !trace->steps().empty()) {
      const StepEvent& step = trace->steps().back();
      text = step.hasLoss ? tr("Training: %1 of %2 steps done, loss %3")
                                .arg(step.step + 1)
                                .arg(step.steps)
                                .arg(formatNumber(step.loss))
                          : tr("Generating: %1 of %2 tokens").arg(step.step + 1).arg(step.steps);
    }
    showActivity(text, Tone::Normal, progress.fraction);
  } else if (const ResultEvent* result = trace->result()) {
    const QString steps = trace->steps().empty() ? "" : formatCount(trace->curves().steps, "step") + " · ";
    showActivity(steps + describe(*result), Tone::Muted);
  } else if (trace->failure()) {
    showActivity(tr("The run failed. The panels show what ran before that."), Tone::Danger);
  } else {
    showActivity(trace->state() == Trace::State::Cancelled ? tr("Cancelled") : QString(), Tone::Muted);
  }
}

void StatusBar::refreshAgreement() {
  const std::optional<Agreement>& agreement = workspace_.agreement();
  if (!agreement) {
    agreement_->setText(workspace_.isMeasuringAgreement() ? tr("Comparing with the model's own answers…") : QString());
    agreement_->setToolTip({});
    setTone(*agreement_, Tone::Muted);
    return;
  }
  agreement_->setText(describe(*agreement));
  const Notice::Level level = levelOf(*agreement);
  setTone(*agreement_, level == Notice::Level::Error    ? Tone::Danger
                       : level == Notice::Level::Passed ? Tone::Success
                                                        : Tone::Muted);
  const QString meaning =
      tr("The worst difference from the answers stored in the model file, as a share of each\n"
         "tensor's largest value. Measured on the example inputs, without hooks or mixed precision.");
  agreement_->setToolTip(plainTooltip((meaning + "\n" + remarkOn(*agreement)).trimmed()));
}

}  // namespace hookscope::ui
