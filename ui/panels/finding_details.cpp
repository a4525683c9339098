#include "ui/panels/finding_details.h"

#include <QBoxLayout>
#include <QFormLayout>
#include <QLabel>
#include <QPushButton>

#include "core/base/text.h"
#include "core/handover/report/wording.h"
#include "ui/theme/theme.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

QLabel* namedLabel(const QString& name) {
  QLabel* label = wrappedLabel();
  label->setObjectName(name);
  return label;
}

}  // namespace

FindingDetails::FindingDetails(DiagnosisJob& job)
    : job_(job),
      title_(namedLabel("findingTitle")),
      message_(namedLabel("findingMessage")),
      fixes_(new QVBoxLayout),
      facts_(compactForm()) {
  title_->setFont(strongFont());
  facts_->setVerticalSpacing(2);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(12, 4, 10, 6);
  column->setSpacing(5);
  column->addWidget(title_);
  column->addWidget(message_);
  column->addLayout(fixes_);
  column->addLayout(facts_);
  column->addStretch();
}

void FindingDetails::showFinding(const SiteTree& sites, const Finding& finding) {
  const SiteId module = moduleOf(sites, finding.place.site);
  const bool isInModule = module != kRootSite && module != finding.place.site;
  title_->setText(toQt(findingTitle(sites, finding) + (isInModule ? " in " + sites[module].name : "")));
  setTone(*title_, finding.severity == Finding::Severity::Error ? Tone::Danger : Tone::Warning);
  message_->setText(toQt(finding.message));
  showFixes(fixesOf(finding));
  showFacts(findingFacts(sites, finding));
}

void FindingDetails::showChecks(const Session& session, const Diagnosis& diagnosis) {
  title_->setText(toQt(diagnosisTitle(diagnosis)));
  setTone(*title_, diagnosis.verdict.passed ? Tone::Success : Tone::Danger);
  message_->setText(toQt(join(checksMade(session, diagnosis), "\n")));
  showFixes({});
  showFacts({});
}

void FindingDetails::showFixes(const std::vector<const Fix*>& fixes) {
  for (const FixRow& row : fixRows_) delete row.button->parentWidget();
  fixRows_.clear();
  for (const Fix* fix : fixes) addFixRow(*fix);
  refreshButtons();
}

void FindingDetails::addFixRow(const Fix& fix) {
  auto* button = new QPushButton;
  button->setObjectName("applyFix");
  button->setToolTip(tr("Adds this to the session. Undo takes it back."));
  button->setFixedWidth(button->fontMetrics().horizontalAdvance(tr("Apply fix")) + 20);
  connect(button, &QPushButton::clicked, this, [this, fix] {
    emit applying();
    job_.apply(fix);
  });
  QLabel* summary = namedLabel("findingFix");
  summary->setText(toQt(fix.summary));
  QLabel* standing = namedLabel("fixStanding");
  standing->setText(toQt(fixStanding(fix)));
  standing->setFont(smallFont());
  setTone(*standing, fix.verified ? Tone::Success : Tone::Warning);

  auto* texts = new QVBoxLayout;
  texts->setSpacing(1);
  texts->addWidget(summary);
  texts->addWidget(standing);
  auto* row = new QWidget;
  auto* layout = new QHBoxLayout(row);
  layout->setContentsMargins(0, 0, 0, 0);
  layout->setSpacing(8);
  layout->addWidget(button, 0, Qt::AlignTop);
  layout->addLayout(texts, 1);
  fixes_->addWidget(row);
  row->show();
  fixRows_.push_back({fix, button});
}

void FindingDetails::refreshButtons() {
  for (const FixRow& row : fixRows_) {
    const bool isApplied = job_.isApplied(row.fix);
    const QString offer = &row == fixRows_.data() ? tr("Apply fix") : tr("Or apply");
    row.button->setText(isApplied ? tr("Applied") : offer);
    row.button->setEnabled(!isApplied);
  }
}

void FindingDetails::showFacts(const std::vector<std::pair<std::string, std::string>>& facts) {
  while (facts_->rowCount() > 0) facts_->removeRow(0);
  for (const auto& [name, text] : facts) {
    QLabel* caption = plainLabel(toQt(name), Tone::Muted);
    QLabel* value = namedLabel("finding" + toQt(name));
    value->setText(toQt(text));
    facts_->addRow(caption, value);
    for (QLabel* label : {caption, value}) {
      label->setFont(smallFont());
      label->setAlignment(Qt::AlignTop | Qt::AlignLeft);
      label->show();
    }
  }
}

}  // namespace hookscope::ui
