#include "ui/shell/precision_actions.h"

#include <QActionGroup>
#include <QComboBox>
#include <QLabel>
#include <QToolBar>
#include <array>

#include "ui/shell/actions.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

constexpr std::array kPolicies{Policy::None, Policy::TorchCuda, Policy::TorchCpu, Policy::Paddle, Policy::CastAll};
constexpr std::array kDTypes{DType::Float32, DType::Float16, DType::BFloat16};

QStringList namesOf(const auto& options) {
  QStringList names;
  for (const auto option : options) names << toQt(nameOf(option));
  return names;
}

}  // namespace

PrecisionActions::PrecisionActions(Workspace& workspace, QMenu& menu, QToolBar& toolbar)
    : QObject(&menu), workspace_(workspace) {
  menu.addSeparator();
  QMenu& choices = *menu.addMenu(tr("Precisio&n"));
  dtype_ = makeChoice(choices, "dtype", namesOf(kDTypes), &PrecisionActions::chooseDType);
  choices.addSeparator();
  policy_ = makeChoice(choices, "policy", namesOf(kPolicies), &PrecisionActions::choosePolicy);
  policy_.box->setAccessibleName(tr("Precision policy"));
  dtype_.box->setAccessibleName(tr("Precision"));
  policy_.box->setToolTip(
      tr("torch-cuda and torch-cpu follow torch.autocast, and paddle follows paddle.amp; cast-all is model.half()"));

  QLabel* label = plainLabel(tr("Precision"), Tone::Muted);
  label->setContentsMargins(2, 0, 4, 0);
  hiddenForJob_ = {choices.menuAction(), toolbar.addSeparator(), toolbar.addWidget(label),
                   toolbar.addWidget(policy_.box), toolbar.addWidget(dtype_.box)};
  connect(&workspace_, &Workspace::sessionChanged, this, &PrecisionActions::refresh);
  refresh();
}

PrecisionActions::Choice PrecisionActions::makeChoice(QMenu& menu, const QString& name, const QStringList& options,
                                                      void (PrecisionActions::*choose)(int)) {
  const Choice choice{choiceBox(name, options), new QActionGroup(&menu)};
  connect(choice.box, &QComboBox::activated, this, choose);
  for (int index = 0; index < options.size(); ++index) {
    QAction* item = addCommand(menu, "precision-" + options[index], options[index], {},
                               [this, choose, index] { (this->*choose)(index); });
    item->setCheckable(true);
    choice.items->addAction(item);
  }
  return choice;
}

void PrecisionActions::choosePolicy(int index) {
  workspace_.document().edit(tr("Change precision"), [policy = kPolicies[index]](Session& session) {
    PrecisionSpec& precision = session.precision;
    if (precision.policy == Policy::None && policy == Policy::TorchCpu) precision.dtype = DType::BFloat16;
    precision.policy = policy;
  });
}

void PrecisionActions::chooseDType(int index) {
  workspace_.document().edit(tr("Change precision"), [this, dtype = kDTypes[index]](Session& session) {
    PrecisionSpec& precision = session.precision;
    if (dtype == DType::Float32) {
      precision.policy = Policy::None;
      return;
    }
    precision.dtype = dtype;
    if (precision.policy != Policy::None) return;
    precision.policy = workspace_.model()->format.starts_with("Paddle") ? Policy::Paddle : Policy::TorchCuda;
  });
}

void PrecisionActions::refresh() {
  const auto show = [this](const Choice& choice, const auto option) {
    const int index = choice.box->findText(toQt(nameOf(option)));
    choice.box->setCurrentIndex(index);
    choice.box->setEnabled(workspace_.hasRunnableModel());
    choice.items->setEnabled(workspace_.hasRunnableModel());
    if (index >= 0) choice.items->actions()[index]->setChecked(true);
  };
  const PrecisionSpec& precision = workspace_.session().precision;
  show(policy_, precision.policy);
  show(dtype_, precision.policy == Policy::None ? DType::Float32 : precision.dtype);
  for (QAction* action : std::as_const(hiddenForJob_)) action->setVisible(!workspace_.view().isJob());
}

}  // namespace hookscope::ui
