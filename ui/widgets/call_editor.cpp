#include "ui/widgets/call_editor.h"

#include <QHeaderView>
#include <QLabel>
#include <QToolButton>
#include <QTreeWidget>
#include <QVBoxLayout>
#include <algorithm>
#include <array>

#include "ui/theme/theme.h"
#include "ui/widgets/code_edit.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

constexpr int kRowHeight = 19;
constexpr int kMostRows = 5;
constexpr int kWidestValue = 150;

struct Preset {
  const char* name;
  const char* statement;
  const char* purpose;
};
constexpr std::array<Preset, 4> kPresets{{
    {"zero", "%1 = zeros_like(%1)", "Replace it with zeros"},
    {"scale", "%1 = %1 * 0.5", "Multiply it by a number"},
    {"clip", "%1 = clip(%1, -1, 1)", "Keep it within a range"},
    {"mask", "%1[..., 0] = 0", "Zero a slice of it"},
}};

void fillRow(QTreeWidgetItem& row, const CallPart& part) {
  row.setText(0, part.name.isEmpty() ? part.expression : part.expression + " " + part.name);
  row.setFont(0, codeFont());
  QString about = part.isTensor() ? (part.dtype ? shortName(*part.dtype) + "  " : "") + part.shape : part.value;
  const QString whole = row.text(0) + "  " + about + "\n" + part.obstacle;
  about = QFontMetrics(row.font(1)).elidedText(about, Qt::ElideRight, kWidestValue);
  if (!part.obstacle.isEmpty()) about += part.isTensor() ? ", read-only" : ", baked in";
  row.setText(1, about);
  row.setTextAlignment(1, Qt::AlignRight | Qt::AlignVCenter);
  row.setSizeHint(0, {0, kRowHeight});
  for (const int column : {0, 1}) {
    row.setToolTip(column, plainTooltip(whole.trimmed()));
    row.setData(column, Qt::ForegroundRole, part.obstacle.isEmpty() ? QVariant() : QVariant(colours().muted));
  }
}

}  // namespace

CallEditor::CallEditor(const QString& name)
    : table_(new QTreeWidget), statements_(new CodeEdit(name + "-edit", {})), presets_(makePresets(name)) {
  table_->setObjectName(name + "-parts");
  table_->setColumnCount(2);
  table_->setHeaderHidden(true);
  table_->setRootIsDecorated(false);
  table_->setUniformRowHeights(true);
  table_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  table_->setStyleSheet("QTreeView { background: palette(alternate-base); border-radius: 4px; }");
  table_->header()->setStretchLastSection(false);
  table_->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
  table_->header()->setSectionResizeMode(0, QHeaderView::Stretch);
  table_->setTextElideMode(Qt::ElideMiddle);
  table_->setAllColumnsShowFocus(true);
  table_->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Fixed);
  statements_->allowSeveralLines();

  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(0, 0, 0, 0);
  column->setSpacing(3);
  column->addWidget(table_);
  column->addWidget(presets_);
  column->addWidget(statements_->withErrorLine());
  table_->hide();

  connect(table_, &QTreeWidget::itemSelectionChanged, this, &CallEditor::followTarget);
  connect(table_, &QTreeWidget::itemActivated, this, [this](QTreeWidgetItem* row) {
    const QString expression = parts_[table_->indexOfTopLevelItem(row)].expression;
    statements_->insertPlainText(expression);
    statements_->setFocus();
  });
  followTarget();
}

QWidget* CallEditor::makePresets(const QString& name) {
  auto* bar = new QWidget;
  auto* row = new QHBoxLayout(bar);
  row->setContentsMargins(0, 0, 0, 0);
  row->setSpacing(2);
  row->addWidget(plainLabel(tr("Edit")));
  row->addStretch();
  for (const Preset& preset : kPresets) {
    QToolButton* button = barButton(preset.name, tr(preset.purpose), name + "-" + preset.name);
    row->addWidget(button);
    connect(button, &QToolButton::clicked, this, [this, preset] {
      if (const CallPart* part = target()) statements_->appendLine(QString(preset.statement).arg(part->expression));
    });
  }
  return bar;
}

void CallEditor::setParts(std::vector<CallPart> parts) {
  if (parts == parts_) return;
  const bool hasSameRows = std::ranges::equal(parts, parts_, {}, &CallPart::expression, &CallPart::expression);
  if (!hasSameRows) table_->clear();
  parts_ = std::move(parts);
  for (int i = 0; i < parts_.size(); ++i) {
    fillRow(hasSameRows ? *table_->topLevelItem(i) : *new QTreeWidgetItem(table_), parts_[i]);
  }
  table_->setHidden(parts_.empty());
  table_->setFixedHeight(std::min<int>(parts_.size(), kMostRows) * kRowHeight + 2);
  followTarget();
}

const CallPart* CallEditor::target() const {
  const QList<QTreeWidgetItem*> chosen = table_->selectedItems();
  if (!chosen.isEmpty()) {
    const CallPart& part = parts_[table_->indexOfTopLevelItem(chosen.first())];
    return part.isAssignable ? &part : nullptr;
  }
  const auto first =
      std::ranges::find_if(parts_, [](const auto& part) { return part.isAssignable && part.isTensor(); });
  return first == parts_.end() ? nullptr : &*first;
}

void CallEditor::followTarget() {
  const CallPart* part = target();
  for (QToolButton* button : presets_->findChildren<QToolButton*>()) button->setEnabled(part != nullptr);
  statements_->setPlaceholderText(part ? part->expression + " = …" : QString());
}

}  // namespace hookscope::ui
