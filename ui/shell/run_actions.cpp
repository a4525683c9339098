#include "ui/shell/run_actions.h"

#include <QComboBox>
#include <QLabel>
#include <QToolBar>
#include <QToolButton>

#include "ui/shell/actions.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {

using State = RunController::State;
using Step = RunController::Step;
using Stop = RunController::Stop;

RunActions::RunActions(Workspace& workspace, QMenu& menu, QToolBar& toolbar) : QObject(&menu), workspace_(workspace) {
  addRunning(menu, toolbar);
  addStepping(menu, toolbar);
  addBackward(menu, toolbar);
  addPrecision(toolbar);
  menu.addSeparator();
  QAction* follows = addCommand(menu, "run-after-edits", tr("Run after each &edit"), {},
                                [this](bool isOn) { workspace_.setRunsAfterEdits(isOn); });
  follows->setCheckable(true);
  follows->setChecked(true);

  connect(&workspace_.runs(), &RunController::stateChanged, this, &RunActions::refresh);
  connect(&workspace_, &Workspace::activityChanged, this, &RunActions::refresh);
  connect(&workspace_, &Workspace::sessionChanged, this, &RunActions::refresh);
  refresh();
}

void RunActions::addRunning(QMenu& menu, QToolBar& toolbar) {
  run_ = addCommand(menu, "run", tr("&Run"), Qt::Key_F5, [this] {
    if (workspace_.runs().isStepping()) return workspace_.runs().resume();
    workspace_.run();
  });
  needingEngine_ << addCommand(menu, "restart", tr("Run from the &start"), Qt::CTRL | Qt::Key_R,
                               [this] { workspace_.run(); });
  pause_ = addCommand(menu, "pause", tr("&Pause"), Qt::Key_F6, [this] { workspace_.runs().pause(); });
  cancel_ = addCommand(menu, "cancel", tr("&Cancel"), Qt::SHIFT | Qt::Key_F5, [this] { workspace_.cancel(); });
  run_->setIcon(iconOf(Symbol::Run));
  pause_->setIcon(iconOf(Symbol::Pause));
  cancel_->setIcon(iconOf(Symbol::Cancel));
  run_->setToolTip(tr("Run, or go on from a pause (F5)"));
  toolbar.addSeparator();
  toolbar.addActions({run_, pause_, cancel_});
}

void RunActions::addStepping(QMenu& menu, QToolBar& toolbar) {
  menu.addSeparator();
  toolbar.addSeparator();
  const auto add = [&](Step step, Symbol symbol, const QString& name, const QString& text, const QKeySequence& keys) {
    QAction* action = addCommand(menu, name, text, keys, [this, step] {
      RunController& runs = workspace_.runs();
      if (runs.isStepping()) return runs.step(step);
      if (runs.state() == State::Running) return runs.pause();
      workspace_.run(Stop::AtFirstOp);
    });
    action->setIcon(iconOf(symbol));
    toolbar.addAction(action);
    return action;
  };
  stepOver_ = add(Step::Over, Symbol::StepOver, "step-over", tr("Step &over"), Qt::Key_F10);
  stepInto_ = add(Step::Into, Symbol::StepInto, "step-into", tr("Step &into"), Qt::Key_F11);
  stepOut_ = add(Step::Out, Symbol::StepOut, "step-out", tr("Step o&ut"), Qt::SHIFT | Qt::Key_F11);
}

void RunActions::addBackward(QMenu& menu, QToolBar& toolbar) {
  menu.addSeparator();
  QAction* backward = addCommand(menu, "backward", tr("&Backward"), Qt::Key_F7, [this] {
    workspace_.runBackward();
    emit backwardAskedFor();
  });
  QAction* stepThrough =
      addCommand(menu, "step-backward", tr("Step through the backward pass"), Qt::SHIFT | Qt::Key_F7, [this] {
        workspace_.runBackward(Stop::AtBackward);
        emit backwardAskedFor();
      });
  needingEngine_ << backward << stepThrough;
  backward->setIcon(iconOf(Symbol::Backward));
  backward->setToolTip(tr("Run both passes, setting a loss if there is none (F7)"));
  toolbar.addSeparator();
  toolbar.addAction(backward);
  auto* button = qobject_cast<QToolButton*>(toolbar.widgetForAction(backward));
  auto* more = new QMenu(button);
  more->addAction(stepThrough);
  button->setMenu(more);
  button->setPopupMode(QToolButton::MenuButtonPopup);
}

void RunActions::addPrecision(QToolBar& toolbar) {
  policy_ = choiceBox("policy", {});
  for (const Policy policy : {Policy::None, Policy::TorchCuda, Policy::TorchCpu, Policy::Paddle, Policy::CastAll}) {
    policy_->addItem(toQt(nameOf(policy)), static_cast<int>(policy));
  }
  policy_->setToolTip(
      tr("torch-cuda and torch-cpu follow torch.autocast, and paddle follows paddle.amp; cast-all is model.half()"));
  dtype_ = choiceBox("dtype", {"float32", "float16", "bfloat16"});
  QLabel* label = plainLabel(tr("Precision"), Tone::Muted);
  label->setContentsMargins(2, 0, 4, 0);
  precision_ = {toolbar.addSeparator(), toolbar.addWidget(label), toolbar.addWidget(policy_),
                toolbar.addWidget(dtype_)};

  connect(policy_, &QComboBox::activated, this, [this] {
    workspace_.document().edit(tr("Change precision"), [&](Session& session) {
      PrecisionSpec& precision = session.precision;
      const auto policy = static_cast<Policy>(policy_->currentData().toInt());
      if (precision.policy == Policy::None && policy == Policy::TorchCpu) precision.dtype = DType::BFloat16;
      precision.policy = policy;
    });
  });
  connect(dtype_, &QComboBox::textActivated, this, [this](const QString& text) {
    workspace_.document().edit(tr("Change precision"), [&](Session& session) {
      PrecisionSpec& precision = session.precision;
      const DType dtype = *parseDType(text.toStdString());
      if (dtype == DType::Float32) {
        precision.policy = Policy::None;
        return;
      }
      precision.dtype = dtype;
      if (precision.policy != Policy::None) return;
      const bool isPaddle = toQt(workspace_.model()->format).contains("paddle", Qt::CaseInsensitive);
      precision.policy = isPaddle ? Policy::Paddle : Policy::TorchCuda;
    });
  });
}

void RunActions::refresh() {
  const bool isOpen = workspace_.hasRunnableModel();
  const bool isJob = workspace_.view().isJob();
  const RunController& runs = workspace_.runs();
  for (QAction* action : std::as_const(needingEngine_)) action->setEnabled(isOpen);
  for (QAction* action : std::as_const(precision_)) action->setVisible(!isJob);
  for (QAction* action : {run_, stepOver_, stepInto_}) action->setEnabled(isOpen || runs.state() != State::Idle);
  stepOver_->setText(isJob ? tr("Next s&tep") : tr("Step &over"));
  stepInto_->setText(isJob ? tr("Next &module") : tr("Step &into"));
  stepOver_->setToolTip(stepOver_->iconText() + " (F10)");
  stepInto_->setToolTip(stepInto_->iconText() + " (F11)");
  cancel_->setText(isJob && workspace_.fileBeingOpened().empty() ? tr("Dis&connect") : tr("&Cancel"));
  cancel_->setToolTip(cancel_->iconText() + " (Shift+F5)");
  // The toolbar's caption stays, so that its buttons do not move under the pointer.
  run_->setIconText(tr("Run"));
  run_->setText(runs.isStepping() ? tr("Co&ntinue") : tr("&Run"));
  pause_->setEnabled(runs.state() == State::Running);
  cancel_->setEnabled(runs.state() != State::Idle || !workspace_.fileBeingOpened().empty());
  stepOut_->setEnabled(runs.isStepping() && !isJob);

  const PrecisionSpec& precision = workspace_.session().precision;
  policy_->setCurrentIndex(policy_->findData(static_cast<int>(precision.policy)));
  dtype_->setCurrentText(toQt(nameOf(precision.policy == Policy::None ? DType::Float32 : precision.dtype)));
  policy_->setEnabled(isOpen);
  dtype_->setEnabled(isOpen);
}

}  // namespace hookscope::ui
