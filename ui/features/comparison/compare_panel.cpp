#include "ui/features/comparison/compare_panel.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QEvent>
#include <QFileDialog>
#include <QLabel>
#include <QProgressBar>
#include <QToolButton>

#include "core/base/text.h"
#include "core/formats/load_model.h"
#include "core/hooks/other_run.h"
#include "ui/features/comparison/error_panel.h"
#include "ui/features/comparison/pair_view.h"
#include "ui/state/naming.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

using Other = Comparer::Other;

/// The first items are in the order of Comparer::Other, up to the file dialog. After it stands a chosen file.
constexpr int kBrowseItem = static_cast<int>(Other::File);

}  // namespace

ComparePanel::ComparePanel(Comparer& comparer, Workspace& workspace, Banner& banner)
    : comparer_(comparer),
      workspace_(workspace),
      banner_(banner),
      others_(choiceBox("compare-with", {tr("Nothing"), tr("The same in float32"), tr("The same without hooks"),
                                         tr("This run, kept as a baseline"), tr("A session or model file…")})),
      progress_(new QProgressBar),
      cancel_(barButton(tr("Cancel"), tr("Stop comparing"), "cancel-comparison")),
      showFirst_(barButton(tr("First divergence"), tr("Select the tensor where the runs part"), "first-divergence")),
      patch_(barButton(tr("Patch from other run"), {}, "patch")),
      summary_(wrappedLabel()),
      notes_(wrappedLabel({}, Tone::Muted)),
      pair_(new PairView) {
  QVBoxLayout* layout = panelLayout(*this);
  QHBoxLayout* bar = addBar(*layout);
  QLabel* with = plainLabel(tr("Compare with"));
  with->setBuddy(others_);
  others_->setAccessibleName(with->text());
  others_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  others_->setMinimumContentsLength(20);
  setFocusProxy(others_);
  progress_->setRange(0, 0);
  progress_->setFixedSize(70, 8);
  for (QWidget* widget : std::initializer_list<QWidget*>{with, others_, progress_, cancel_}) bar->addWidget(widget);
  bar->addStretch(1);
  bar->addWidget(showFirst_);
  bar->addWidget(patch_);
  summary_->setObjectName("compare-summary");
  for (QLabel* label : {summary_, notes_}) {
    label->setContentsMargins(8, 2, 8, 2);
    layout->addWidget(label);
  }
  layout->addWidget(pair_, 1);

  connect(others_, &QComboBox::activated, this, &ComparePanel::pick);
  connect(cancel_, &QToolButton::clicked, &comparer, &Comparer::cancel);
  connect(patch_, &QToolButton::clicked, this, &ComparePanel::patch);
  connect(showFirst_, &QToolButton::clicked, this, [this] {
    const compare::Divergence first = *comparer_.result()->first;
    comparer_.setPhase(first.phase);
    comparer_.select(first.tensor);
  });
  connect(&comparer, &Comparer::chosen, this, &ComparePanel::showChoice);
  connect(&comparer, &Comparer::changed, this, &ComparePanel::showState);
  connect(&comparer, &Comparer::selectionChanged, this, &ComparePanel::showSelection);
  showChoice();
  showState();
}

void ComparePanel::pick(int item) {
  if (item > kBrowseItem) return comparer_.refresh();
  if (item == 0 && !workspace_.session().other.empty() &&
      std::ranges::none_of(workspace_.session().hooks, readsOtherRun))
    workspace_.document().edit(tr("Compare with nothing"), [](Session& session) { session.other.clear(); });
  if (item < kBrowseItem) return comparer_.choose(static_cast<Other>(item));
  const QString patterns = "*.toml *" + toQt(join(modelExtensions(), " *"));

  const QString file =
      QFileDialog::getOpenFileName(this, tr("Compare with"), toQt(fileOf(workspace_.session()).parent_path().string()),
                                   tr("Models and sessions (%1);;All files (*)").arg(patterns));
  if (file.isEmpty()) return showChoice();
  comparer_.choose(Other::File, file.toStdString());
}

void ComparePanel::showChoice() {
  const bool isFile = comparer_.other() == Other::File;
  others_->removeItem(kBrowseItem + 1);
  if (isFile) others_->addItem(comparer_.otherName());
  others_->setCurrentIndex(static_cast<int>(comparer_.other()) + (isFile ? 1 : 0));
  others_->setToolTip(isFile ? plainTooltip(toQt(comparer_.file().string())) : QString());
}

void ComparePanel::showState() {
  const auto& result = comparer_.result();
  others_->setEnabled(workspace_.hasRunnableModel());
  progress_->setVisible(comparer_.isBusy());
  cancel_->setVisible(comparer_.isBusy());
  showFirst_->setEnabled(result && result->first);
  showText(*summary_, result ? toQt(result->summary()) : comparer_.failure());
  setTone(*summary_, result && !result->first ? Tone::Success : Tone::Danger);
  QString notes = result ? toQt(join(result->notes, " ")) : QString();
  if (result && !result->first && comparer_.other() == Other::Baseline)
    notes += tr(" Change an input, a hook, the precision or the weights to see what that does.");
  showText(*notes_, notes.trimmed());
  showSelection();
}

void ComparePanel::showSelection() {
  const QString obstacle = comparer_.obstacleToPatching();
  patch_->setEnabled(obstacle.isEmpty());
  patch_->setToolTip(obstacle.isEmpty() ? tr("Add a hook that puts the other run's tensor in place of this one")
                                        : obstacle);
  if (!comparer_.result()) {
    return pair_->setNote(comparer_.isBusy() ? tr("Running both, and comparing every tensor…")
                                             : tr("Choose another run above, to see where the two first differ."));
  }
  const compare::ComparedTensor* row = comparer_.selected();
  if (row == nullptr) return pair_->setNote(tr("Select a module or an op that both runs have, to see its tensors."));
  const QString title = toQt(row->title());
  const bool isForward = comparer_.phase() == Phase::Forward;
  const compare::Quantity& quantity = row->in(comparer_.phase());
  const auto& [other, own] = quantity.records;
  if (row->match == compare::Match::Folded)
    return pair_->setNote(tr("One file has folded %1 into the batch norm after it. Select that instead.").arg(title));
  if (!other || !own)
    return pair_->setNote(
        (isForward ? tr("%1 is not in both runs.") : tr("%1 has no gradient in both runs.")).arg(title));
  if (quantity.difference.shapesDiffer) {
    return pair_->setNote(tr("%1 has the shape %2 in this run, and %3 in the other.")
                              .arg(title, formatShape(own->shape), formatShape(other->shape)));
  }
  pair_->setPair((isForward ? tr("%1 · error %2") : tr("%1 · gradient's error %2")).arg(title, errorText(quantity)),
                 quantity, comparer_.otherName());
}

void ComparePanel::patch() {
  try {
    if (const Path saved = comparer_.patchSelected(); !saved.empty())
      banner_.say(Tone::Normal, tr("The other run is saved as a session, from which the hook reads"),
                  toQt(saved.string()));
  } catch (const Error& cause) {
    banner_.say(Tone::Danger, tr("The other run could not be saved"), describe(cause));
  }
}

bool ComparePanel::event(QEvent* event) {
  if (event->type() == QEvent::Show || event->type() == QEvent::Hide)
    comparer_.setInSight(this, event->type() == QEvent::Show);
  if (event->type() == QEvent::Show && !event->spontaneous()) emit shown();
  return QWidget::event(event);
}

}  // namespace hookscope::ui
