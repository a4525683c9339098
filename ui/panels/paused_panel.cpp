#include "ui/panels/paused_panel.h"

#include <QLabel>
#include <QPushButton>
#include <QScrollArea>
#include <QVBoxLayout>

#include "core/base/text.h"
#include "core/hooks/check.h"
#include "core/live/snapshot.h"
#include "ui/models/source_text.h"
#include "ui/theme/theme.h"
#include "ui/widgets/call_editor.h"
#include "ui/widgets/code_edit.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {

QString placeOfPause(const SiteTree& sites, const PauseEvent& pause) {
  const char* side = pause.place.phase == Phase::Backward ? "at the gradient of" : pause.isBefore ? "before" : "after";
  const std::string site = pause.place.site == kRootSite ? "the model" : sites[pause.place.site].label();
  const std::string call = pause.place.call > 0 ? fmt::format(", call {}", pause.place.call) : "";
  const std::string step = pause.place.step > 0 ? fmt::format(", step {}", pause.place.step) : "";
  return toQt(fmt::format("{} {}{}{}", side, site, call, step));
}

PausedPanel::PausedPanel(Workspace& workspace)
    : workspace_(workspace),
      place_(wrappedLabel()),
      cause_(wrappedLabel({}, Tone::Muted)),
      source_(wrappedLabel({}, Tone::Muted)),
      call_(new CallEditor("paused")),
      applied_(wrappedLabel({}, Tone::Success)),
      apply_(new QPushButton(tr("Apply"))),
      resume_(new QPushButton(iconOf(Symbol::Run), tr("Continue"))) {
  place_->setObjectName("paused-place");
  place_->setFont(strongFont());
  source_->setFont(codeFont());
  apply_->setObjectName("paused-apply");
  apply_->setToolTip(tr("Change this call once, and stay paused (Ctrl+Enter)"));
  resume_->setObjectName("paused-continue");

  auto* buttons = new QHBoxLayout;
  buttons->addStretch();
  buttons->addWidget(apply_);
  buttons->addWidget(resume_);
  auto* content = new QWidget;
  auto* column = new QVBoxLayout(content);
  column->setContentsMargins(10, 8, 10, 8);
  column->setSpacing(5);
  for (QWidget* widget : std::initializer_list<QWidget*>{place_, cause_, source_, call_, applied_}) {
    column->addWidget(widget);
  }
  column->addLayout(buttons);
  column->addStretch();
  auto* frame = new QVBoxLayout(this);
  frame->setContentsMargins(0, 0, 0, 0);
  frame->addWidget(scrolled(content));

  CodeEdit& statements = call_->statements();
  statements.setCompletions(CodeEdit::Completing::Name, [this] {
    const HookSpec alike{.kind = kind_, .withKwargs = kind_ != HookKind::Gradient};
    return expressionCompletions(workspace_.model()->graph, call_->parts(), namesInReach(alike));
  });
  connect(&statements, &CodeEdit::edited, this, [this] {
    call_->statements().setError(std::nullopt);
    followState();
  });
  connect(&statements, &CodeEdit::submitted, this, [this] { apply(false); });
  connect(apply_, &QPushButton::clicked, this, [this] { apply(false); });
  connect(resume_, &QPushButton::clicked, this, [this] { apply(true); });
  connect(&workspace_.runs(), &RunController::paused, this, &PausedPanel::showPause);
  connect(&workspace_.runs(), &RunController::stateChanged, this, &PausedPanel::followState);
}

void PausedPanel::apply(bool thenResume) {
  const std::string statements = call_->statements().value();
  if (workspace_.runs().state() != RunController::State::Paused) return;
  if (!trimmed(statements).empty()) {
    isApplying_ = true;
    workspace_.runs().editPausedCall(statements, thenResume);
  } else if (thenResume) {
    workspace_.runs().resume();
  }
}

void PausedPanel::showPause() {
  const PauseEvent& pause = *workspace_.runs().currentPause();
  const Model& model = *workspace_.model();
  const Site& site = model.sites()[pause.place.site];
  kind_ = kindOf(pause);
  place_->setText(tr("Paused %1").arg(placeOfPause(model.sites(), pause)));

  QStringList cause{pause.place.phase == Phase::Forward ? tr("Forward pass") : tr("Backward pass")};
  if (const auto& job = workspace_.view().job(); job && job->info.ranks > 1)
    cause << tr("rank %1").arg(pause.place.rank);
  if (!site.type.empty()) cause << toQt(site.type);
  if (!pause.hook.empty()) cause << tr("stopped by \"%1\"").arg(toQt(pause.hook));
  cause_->setText(cause.join(" · "));
  showText(*source_, ownLineOf(sourceOf(model.sites(), pause.place.site)));
  call_->setParts(partsOfPause(model.graph, pause));

  // Statements that were applied leave the field, so that Continue does not apply them again.
  CodeEdit& statements = call_->statements();
  const bool wasApplied = std::exchange(isApplying_, false) && !pause.editError;
  showText(*applied_, wasApplied ? tr("Applied: %1").arg(statements.toPlainText()) : QString());
  if (!pause.editError) statements.setValue({});
  statements.setError(pause.editError);
  followState();
}

void PausedPanel::followState() {
  if (!workspace_.runs().isStepping()) isApplying_ = false;
  const bool hasStatements = !trimmed(call_->statements().value()).empty();
  apply_->setEnabled(hasStatements);
  resume_->setText(hasStatements ? tr("Apply and continue") : tr("Continue"));
}

}  // namespace hookscope::ui
