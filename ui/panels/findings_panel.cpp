#include "ui/panels/findings_panel.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QLineEdit>
#include <QProgressBar>
#include <QScrollArea>
#include <QSpinBox>
#include <QSplitter>
#include <QToolButton>
#include <QTreeWidget>
#include <cmath>

#include "core/handover/report/wording.h"
#include "ui/models/roles.h"
#include "ui/panels/finding_details.h"
#include "ui/state/spotlight.h"
#include "ui/theme/marks.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

using Standing = DiagnosisJob::Standing;

constexpr int kProgressSteps = 1000;
constexpr int kMostRows = 100'000'000;

/// Empty if it is no finite number above 0.
std::optional<double> parseTolerance(QString text) {
  const double value = text.replace(',', '.').toDouble();
  return std::isfinite(value) && value > 0 ? std::optional(value) : std::nullopt;
}

/// A tree would leave a title on one line, and cut it short.
class WrappingDelegate : public QStyledItemDelegate {
 public:
  explicit WrappingDelegate(QTreeView& tree) : QStyledItemDelegate(&tree), tree_(tree) {
    tree.setWordWrap(true);
    connect(tree.header(), &QHeaderView::sectionResized, this, [this] { emit sizeHintChanged({}); });
  }

  QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    QStyleOptionViewItem row = option;
    row.rect = {0, 0, tree_.columnWidth(0) - tree_.indentation() * (index.parent().isValid() ? 2 : 1), 1};
    return {row.rect.width(), QStyledItemDelegate::sizeHint(row, index).height() + 5};
  }

 private:
  const QTreeView& tree_;
};

}  // namespace

FindingsPanel::FindingsPanel(Workspace& workspace, DiagnosisJob& job, const QList<QAction*>& commands)
    : workspace_(workspace),
      job_(job),
      tolerance_(new QLineEdit),
      batchSize_(new QSpinBox),
      status_(new ElidedLabel("diagnosisStatus", Qt::ElideRight)),
      progress_(new QProgressBar),
      cancel_(barButton(tr("Cancel"), tr("Stop this work"), "cancelDiagnosis")),
      list_(new QTreeWidget),
      details_(new FindingDetails(job)) {
  QVBoxLayout* layout = panelLayout(*this);
  QHBoxLayout* bar = addBar(*layout);
  bar->setContentsMargins(6, 4, 8, 0);
  for (QAction* command : commands) {
    QToolButton* button = barButton({}, {}, command->objectName() + "-button");
    button->setDefaultAction(command);
    button->setToolButtonStyle(Qt::ToolButtonTextOnly);
    bar->addWidget(button);
  }
  bar->addStretch();
  addSettings(*bar);
  addStatus(*addBar(*layout));
  layout->addWidget(makeBody(), 1);

  connect(&job_, &DiagnosisJob::progressed, this, &FindingsPanel::showStatus);
  connect(&job_, &DiagnosisJob::diagnosisChanged, this, &FindingsPanel::showDiagnosis);
  connect(&workspace_, &Workspace::sessionChanged, this, &FindingsPanel::followSession);
  showDiagnosis();
}

void FindingsPanel::addSettings(QHBoxLayout& bar) {
  const auto add = [&](const QString& caption, QWidget* field, const QString& name, const QString& tooltip) {
    field->setObjectName(name);
    field->setAccessibleName(caption);
    field->setToolTip(tooltip);
    field->setFixedWidth(64);
    bar.addWidget(plainLabel(caption, Tone::Muted));
    bar.addWidget(field);
  };
  add(tr("Tolerance"), tolerance_, "tolerance",
      tr("How far a result may be from float32's, as a share of its largest value"));
  add(tr("Batch size"), batchSize_, "diagnoseBatchSize", tr("Checks the inputs this many rows at a time"));
  tolerance_->setPlaceholderText(tr("default"));
  batchSize_->setRange(0, kMostRows);
  batchSize_->setSpecialValueText(tr("all"));
  connect(tolerance_, &QLineEdit::textEdited, this, &FindingsPanel::editTolerance);
  connect(batchSize_, &QSpinBox::valueChanged, this, [this](int rows) {
    workspace_.document().edit(
        tr("Change the batch size"), [rows](Session& session) { session.diagnose.batchSize = rows; },
        batchSize_->objectName());
  });
}

void FindingsPanel::addStatus(QHBoxLayout& bar) {
  bar.setContentsMargins(12, 0, 8, 2);
  bar.addWidget(status_, 1);
  bar.addWidget(progress_);
  bar.addWidget(cancel_);
  status_->setMinimumHeight(cancel_->sizeHint().height());
  progress_->setObjectName("diagnosisProgress");
  progress_->setTextVisible(false);
  progress_->setFixedSize(140, 8);
  connect(cancel_, &QToolButton::clicked, &job_, &DiagnosisJob::cancel);
}

QWidget* FindingsPanel::makeBody() {
  list_->setObjectName("findings");
  list_->setAccessibleName(tr("Findings"));
  list_->setHeaderHidden(true);
  list_->setIndentation(14);
  list_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  list_->setItemDelegate(new WrappingDelegate(*list_));
  connect(list_, &QTreeWidget::currentItemChanged, this, &FindingsPanel::choose);
  // The row may be current already, and its path hidden since.
  connect(list_, &QTreeWidget::itemClicked, this, &FindingsPanel::choose);
  connect(list_, &QTreeWidget::itemActivated, this, &FindingsPanel::choose);
  connect(details_, &FindingDetails::applying, list_, qOverload<>(&QWidget::setFocus));

  auto* splitter = new QSplitter;
  splitter->setHandleWidth(1);
  splitter->setChildrenCollapsible(false);
  splitter->addWidget(list_);
  splitter->addWidget(scrolled(details_));
  splitter->setSizes({3500, 6500});
  auto* body = new QWidget;
  panelLayout(*body)->addWidget(splitter);
  note_ = new EmptyNote(*body);
  return body;
}

void FindingsPanel::editTolerance(const QString& text) {
  const std::optional<double> tolerance = parseTolerance(text);
  hasBadTolerance_ = !tolerance && !text.trimmed().isEmpty();
  if (!hasBadTolerance_) {
    workspace_.document().edit(
        tr("Change the tolerance"), [&](Session& session) { session.diagnose.tolerance = tolerance; },
        tolerance_->objectName());
  }
  showStatus();
}

void FindingsPanel::showSettings() {
  const DiagnoseSpec& spec = workspace_.session().diagnose;
  if (hasBadTolerance_ || parseTolerance(tolerance_->text()) != spec.tolerance)
    tolerance_->setText(spec.tolerance ? formatExact(*spec.tolerance, DType::Float64) : QString());
  hasBadTolerance_ = false;
  const QSignalBlocker quiet(batchSize_);
  if (batchSize_->value() != spec.batchSize) batchSize_->setValue(static_cast<int>(spec.batchSize));
}

void FindingsPanel::showStatus() {
  const auto say = [this](Tone tone, const QString& text) {
    status_->setLine(text);
    setTone(*status_, tone);
  };
  const Diagnosis* diagnosis = job_.diagnosis().get();
  progress_->setVisible(job_.isBusy());
  progress_->setMaximum(job_.fraction() < 0 ? 0 : kProgressSteps);
  progress_->setValue(static_cast<int>(job_.fraction() * kProgressSteps));
  cancel_->setVisible(job_.isBusy());
  if (job_.isBusy()) {
    say(Tone::Normal, job_.stage() + "…");
  } else if (hasBadTolerance_) {
    say(Tone::Danger, tr("The tolerance must be a number above 0, such as 0.02."));
  } else if (!diagnosis) {
    say(Tone::Muted, {});
  } else if (job_.standing() == Standing::Fixed) {
    say(Tone::Success, tr("Applied. These findings are from before: Diagnose (F8) checks again, and Undo goes back."));
  } else if (job_.standing() == Standing::Stale) {
    say(Tone::Warning, tr("Stale: the session has changed since these findings. Diagnose again (F8)."));
  } else {
    say(Tone::Muted, QStringList{toQt(diagnosisTitle(*diagnosis)), formatCount(diagnosis->runs, "run"),
                                 formatSeconds(diagnosis->seconds)}
                         .join(" · "));
  }
  const QString idle =
      tr("Diagnose (F8) runs the session beside float32, names the op at which a NaN, an overflow or a lost gradient "
         "starts, and tries fixes for it.");
  note_->setText(diagnosis ? QString() : (job_.isBusy() ? tr("The findings will show here.") : idle));
}

void FindingsPanel::showDiagnosis() {
  list_->clear();
  const Diagnosis* diagnosis = job_.diagnosis().get();
  list_->parentWidget()->setVisible(diagnosis != nullptr);
  showStatus();
  if (!diagnosis) return;
  for (const Finding& finding : diagnosis->findings) addRows(finding);
  auto* checks = new QTreeWidgetItem(list_, {tr("What was checked")});
  checks->setIcon(0, iconOf(diagnosis->verdict.passed ? Symbol::Passed : Symbol::Note));
  // A result that is right leads with that, and not with a warning.
  list_->setCurrentItem(diagnosis->verdict.passed ? checks : list_->topLevelItem(0));
}

void FindingsPanel::addRows(const Finding& finding) {
  const SiteTree& sites = workspace_.model()->sites();
  auto* row = new QTreeWidgetItem(list_, {toQt(findingTitle(sites, finding))});
  row->setIcon(0, iconOf(finding.severity == Finding::Severity::Error ? Mark::Failure : Mark::NearLimit));
  row->setToolTip(0, plainTooltip(row->text(0)));
  if (finding.path.size() < 2) return;
  for (const SiteId site : finding.path) {
    auto* step = new QTreeWidgetItem(row, {toQt(siteTitle(sites, site))});
    step->setData(0, SiteRole, site);
    step->setToolTip(0, plainTooltip(tr("In %1").arg(toQt(siteTitle(sites, moduleOf(sites, site))))));
  }
}

std::shared_ptr<const Finding> FindingsPanel::chosenFinding() const {
  QTreeWidgetItem* row = list_->currentItem();
  const auto& diagnosis = job_.diagnosis();
  if (!row || !diagnosis) return nullptr;
  const int index = list_->indexOfTopLevelItem(row->parent() ? row->parent() : row);
  if (index < 0 || index >= std::ssize(diagnosis->findings)) return nullptr;
  return {diagnosis, &diagnosis->findings[index]};
}

void FindingsPanel::choose(const QTreeWidgetItem* row) {
  if (!row || !job_.diagnosis()) return;
  Spotlight& spotlight = Spotlight::of(workspace_.view());
  const std::shared_ptr<const Finding> finding = chosenFinding();
  if (!finding) {
    details_->showChecks(job_.diagnosed(), *job_.diagnosis());
    return spotlight.clear();
  }
  details_->showFinding(workspace_.model()->sites(), *finding);
  const SiteId site = row->parent() ? row->data(0, SiteRole).toInt() : finding->place.site;
  if (site == finding->place.site || spotlight.finding() != finding.get()) spotlight.show(finding);
  if (site != finding->place.site) workspace_.view().select({site});
}

void FindingsPanel::followSession() {
  showSettings();
  showStatus();
  details_->refreshButtons();
  // The graph and the inspector are about to show another run than the one that had the fault.
  if (job_.standing() != Standing::Same) Spotlight::of(workspace_.view()).clear();
}

}  // namespace hookscope::ui
