#include "ui/shell/run_actions.h"

#include <QToolBar>
#include <QToolButton>

#include "ui/shell/actions.h"
#include "ui/shell/precision_actions.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {

using State = RunController::State;
using Step = RunController::Step;
using Stop = RunController::Stop;

RunActions::RunActions(Workspace& workspace, QMenu& menu, QToolBar& toolbar) : QObject(&menu), workspace_(workspace) {
  addRunning(menu, toolbar);
  addStepping(menu, toolbar);
  addBackward(menu, toolbar);
  new PrecisionActions(workspace, menu, toolbar);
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

void RunActions::refresh() {
  const bool isOpen = workspace_.hasRunnableModel();
  const bool isJob = workspace_.view().isJob();
  const RunController& runs = workspace_.runs();
  for (QAction* action : std::as_const(needingEngine_)) action->setEnabled(isOpen);

  for (QAction* action : {run_, stepOver_, stepInto_}) action->setEnabled(isOpen || runs.state() != State::Idle);
  stepOver_->setText(isJob ? tr("Ne&xt step") : tr("Step &over"));
  stepInto_->setText(isJob ? tr("Next &module") : tr("Step &into"));
  stepOver_->setToolTip(stepOver_->iconText() + " (F10)");
  stepInto_->setToolTip(stepInto_->iconText() + " (F11)");
  cancel_->setText(isJob && workspace_.fileBeingOpened().empty() ? tr("Dis&connect") : tr("&Cancel"));
  cancel_->setToolTip(cancel_->iconText() + " (Shift+F5)");
  // The toolbar's caption stays, so that its buttons do not move under the pointer.
  run_->setIconText(tr("Run"));
  run_->setText(runs.isStepping() ? tr("Con&tinue") : tr("&Run"));
  pause_->setEnabled(runs.state() == State::Running);
  cancel_->setEnabled(runs.state() != State::Idle || !workspace_.fileBeingOpened().empty());
  stepOut_->setEnabled(runs.isStepping() && !isJob);
}

}  // namespace hookscope::ui
