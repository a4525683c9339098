#include "ui/panels/setup_panel.h"

#include <QComboBox>
#include <QFormLayout>
#include <QLabel>
#include <QScrollArea>
#include <QToolButton>
#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "ui/models/call_parts.h"
#include "ui/models/input_text.h"
#include "ui/panels/input_editor.h"
#include "ui/panels/option_forms.h"
#include "ui/theme/marks.h"
#include "ui/widgets/code_edit.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

QWidget* section(const QString& title, QLayout* content, QToolButton* button = nullptr) {
  auto* widget = new QWidget;
  auto* top = new QHBoxLayout;
  top->addWidget(heading(title), 1);
  if (button) top->addWidget(button);
  auto* column = new QVBoxLayout(widget);
  column->setContentsMargins(0, 0, 0, 0);
  column->setSpacing(5);
  column->addLayout(top);
  column->addLayout(content);
  return widget;
}

/// The first widget takes the spare width.
QWidget* rowOf(std::initializer_list<QWidget*> widgets) {
  auto* widget = new QWidget;
  auto* row = new QHBoxLayout(widget);
  row->setContentsMargins(0, 0, 0, 0);
  row->setSpacing(3);
  for (QWidget* item : widgets) row->addWidget(item, row->count() == 0 ? 1 : 0, Qt::AlignTop);
  return widget;
}

CodeEdit* sessionField(const QString& name, const QString& placeholder) {
  auto* field = new CodeEdit(name, placeholder);
  field->leaveUndoToWindow();
  return field;
}

std::optional<double> scaleIn(const CodeEdit& field) {
  if (trimmed(field.value()).empty()) return 1;
  const double scale = field.toPlainText().toDouble();
  return std::isfinite(scale) && scale > 0 ? std::optional(scale) : std::nullopt;
}

/// The layout starts with a hint, which shows while there are no rows.
template <class Rows, class MakeRow>
void resizeRows(Rows& rows, size_t count, QVBoxLayout& layout, const MakeRow& makeRow) {
  layout.itemAt(0)->widget()->setHidden(count > 0);
  for (; rows.size() > count; rows.pop_back()) {
    rows.back().widget->hide();
    rows.back().widget->deleteLater();  // Its own button may be what removed it.
  }
  while (rows.size() < count) {
    rows.push_back(makeRow(rows.size()));
    layout.addWidget(rows.back().widget);
  }
}

}  // namespace

SetupPanel::SetupPanel(Workspace& workspace)
    : workspace_(workspace),
      inputs_(new QVBoxLayout),
      overrides_(new QVBoxLayout),
      expectations_(new QVBoxLayout),
      loss_(sessionField("loss", tr("none: forward only"))),
      keep_(sessionField("keep", tr("inputs, parameters"))),
      scale_(sessionField("loss-scale", "1")) {
  inputs_->setSpacing(8);
  auto* content = new QWidget;
  auto* column = new QVBoxLayout(content);
  column->setContentsMargins(10, 10, 10, 10);
  column->setSpacing(16);
  column->addWidget(makeInputSection());
  column->addWidget(makeBackwardSection());
  column->addWidget(makeTrainingForm(workspace_));
  column->addWidget(makePaddleForm(workspace_));
  column->addWidget(makeOverrideSection());
  column->addWidget(makeExpectationSection());
  column->addStretch();
  auto* frame = new QVBoxLayout(this);
  frame->setContentsMargins(0, 0, 0, 0);
  frame->addWidget(scrolled(content));

  connect(&workspace_, &Workspace::opened, this, &SetupPanel::rebuildInputs);
  connect(&workspace_, &Workspace::sessionChanged, this, &SetupPanel::refresh);
  connect(&workspace_.runs(), &RunController::finished, this, &SetupPanel::refreshVerdicts);
}

QStringList SetupPanel::outputCompletions() const {
  return expressionCompletions(workspace_.model()->graph, {}, {"outputs"});
}

QWidget* SetupPanel::makeInputSection() {
  QToolButton* add = iconButton(Symbol::Add, "input-add", tr("Add labels, which a loss reads as inputs['labels']"));
  connect(add, &QToolButton::clicked, this, [this] {
    std::string name = "labels";
    for (int number = 2; inputNames_.contains(name); ++number) name = fmt::format("labels_{}", number);
    workspace_.document().edit(tr("Add input"), [&](Session& session) {
      session.inputs.push_back({.name = name, .values = Tensor::fromInts({0}, {1})});
    });
  });
  return section(tr("Inputs"), inputs_, add);
}

QWidget* SetupPanel::makeBackwardSection() {
  loss_->setCompletions(CodeEdit::Completing::Name, [this] { return outputCompletions(); });
  keep_->setCompletions(CodeEdit::Completing::Pattern, [this] {
    QStringList names;
    for (const Site& site : workspace_.model()->sites()) {
      if (site.role == ValueRole::Input || site.role == ValueRole::Parameter) names << toQt(site.name);
    }
    return names;
  });
  keep_->setToolTip(tr("The inputs and parameters whose gradients a run writes out, with commas between"));
  scale_->setToolTip(tr("The loss scale. Hooks see scaled gradients; kept ones are unscaled."));
  connect(loss_, &CodeEdit::edited, this, [this] { changeBackward(tr("Change loss")); });
  connect(keep_, &CodeEdit::edited, this, [this] { changeBackward(tr("Change kept gradients")); });
  connect(scale_, &CodeEdit::edited, this, [this] { changeBackward(tr("Change loss scale")); });

  QFormLayout* form = compactForm();
  form->addRow(tr("Loss"), loss_->withErrorLine());
  form->addRow(tr("Keep"), keep_->withErrorLine());
  form->addRow(tr("Scale"), scale_->withErrorLine());
  return section(tr("Backward pass"), form);
}

void SetupPanel::changeBackward(const QString& label) {
  const std::optional<double> scale = scaleIn(*scale_);
  scale_->setError(scale ? std::nullopt : std::optional(Error("the scale is a number above 0, such as 1024")));
  const auto change = [&](Session& session) {
    const double lastScale = session.backward ? session.backward->lossScale : 1;
    session.backward = {loss_->value(), parseList(keep_->value()), scale.value_or(lastScale)};
    if (trimmed(loss_->value()).empty()) session.backward.reset();
  };
  workspace_.document().edit(label, change, label);
}

QWidget* SetupPanel::makeOverrideSection() {
  QToolButton* add = iconButton(Symbol::Add, "override-add", tr("Set the dtype of the selected module or op"));
  connect(add, &QToolButton::clicked, this, [this] {
    const SiteTree& sites = workspace_.model()->sites();
    SiteId site = std::max(workspace_.view().selection().site, kRootSite);
    if (sites[site].kind == SiteKind::Value) site = sites[site].parent;
    workspace_.document().edit(tr("Add override"),
                               [&](Session& session) { session.precision.overrides.push_back({sites[site].label()}); });
  });
  overrides_->addWidget(wrappedLabel(tr("Keep a module or an op in a dtype of its own."), Tone::Muted));
  return section(tr("Precision overrides"), overrides_, add);
}

SetupPanel::Row SetupPanel::makeOverrideRow(size_t index) {
  const QString name = QString("override-%1").arg(index);
  CodeEdit* at = sessionField(name, "class:LayerNorm");
  at->setCompletions(CodeEdit::Completing::Pattern, [this] { return siteCompletions(workspace_.model()->sites()); });
  QComboBox* dtype = choiceBox(name + "-dtype", {});
  for (const DType choice : {DType::Float32, DType::Float16, DType::BFloat16}) {
    dtype->addItem(shortName(choice), static_cast<int>(choice));
  }
  QToolButton* remove = iconButton(Symbol::Remove, name + "-remove", tr("Remove this override"));

  const auto change = [this, index, name, at, dtype] {
    const PrecisionOverride changed{at->value(), static_cast<DType>(dtype->currentData().toInt())};
    workspace_.document().edit(
        tr("Change override"), [&](Session& session) { session.precision.overrides[index] = changed; }, name);
  };
  connect(at, &CodeEdit::edited, this, change);
  connect(dtype, &QComboBox::activated, this, change);
  connect(remove, &QToolButton::clicked, this, [this, index] {
    workspace_.document().edit(tr("Remove override"), [&](Session& session) {
      session.precision.overrides.erase(session.precision.overrides.begin() + index);
    });
  });
  return {.widget = rowOf({at->withErrorLine(), dtype, remove}), .text = at, .dtype = dtype};
}

QWidget* SetupPanel::makeExpectationSection() {
  QToolButton* add = iconButton(Symbol::Add, "expect-add", tr("Add a condition that the outputs should meet"));
  connect(add, &QToolButton::clicked, this, [this] {
    workspace_.document().edit(tr("Add expectation"),
                               [](Session& session) { session.expectations.push_back({"all(isfinite(outputs[0]))"}); });
  });
  expectations_->addWidget(wrappedLabel(tr("Conditions on the outputs, checked after each run."), Tone::Muted));
  return section(tr("Expectations"), expectations_, add);
}

SetupPanel::Row SetupPanel::makeExpectationRow(size_t index) {
  const QString name = QString("expect-%1").arg(index);
  CodeEdit* that = sessionField(name, "absmax(outputs[0]) < 100");
  that->setCompletions(CodeEdit::Completing::Name, [this] { return outputCompletions(); });
  QLabel* verdict = plainLabel();
  verdict->setFixedSize(16, 22);
  QToolButton* remove = iconButton(Symbol::Remove, name + "-remove", tr("Remove this expectation"));

  connect(that, &CodeEdit::edited, this, [this, index, name, that] {
    workspace_.document().edit(
        tr("Change expectation"), [&](Session& session) { session.expectations[index] = {that->value()}; }, name);
  });
  connect(remove, &QToolButton::clicked, this, [this, index] {
    workspace_.document().edit(tr("Remove expectation"), [&](Session& session) {
      session.expectations.erase(session.expectations.begin() + index);
    });
  });
  return {.widget = rowOf({that->withErrorLine(), verdict, remove}), .text = that, .verdict = verdict};
}

void SetupPanel::rebuildInputs() {
  while (QLayoutItem* item = inputs_->takeAt(0)) {
    delete item->widget();
    delete item;
  }
  inputNames_.clear();
  const Graph& graph = workspace_.model()->graph;
  for (const ValueId input : graph.main.inputs) addInput(graph.values[input].name, &graph.values[input]);
  addExtraInputs();
  if (!workspace_.session().backward) {
    keep_->setValue({});
    scale_->setValue({});
  }
}

void SetupPanel::addInput(const std::string& name, const Value* input) {
  if (inputNames_.insert(name).second) inputs_->addWidget(new InputEditor(workspace_, name, input));
}

void SetupPanel::addExtraInputs() {
  for (const InputSpec& spec : workspace_.session().inputs) {
    if (!inputNames_.contains(lowerCase(spec.name))) addInput(spec.name, nullptr);
  }
}

void SetupPanel::refresh() {
  const Session& session = workspace_.session();
  addExtraInputs();
  refreshBackward();

  const std::vector<PrecisionOverride>& overrides = session.precision.overrides;
  resizeRows(overrideRows_, overrides.size(), *overrides_, [this](size_t i) { return makeOverrideRow(i); });
  for (size_t i = 0; i < overrides.size(); ++i) {
    const Row& row = overrideRows_[i];
    row.text->setValue(overrides[i].at);
    row.text->setError(workspace_.check().overrides[i]);
    const int dtype = static_cast<int>(overrides[i].dtype);
    if (row.dtype->findData(dtype) < 0) row.dtype->addItem(shortName(overrides[i].dtype), dtype);
    row.dtype->setCurrentIndex(row.dtype->findData(dtype));
  }

  resizeRows(expectationRows_, session.expectations.size(), *expectations_,
             [this](size_t i) { return makeExpectationRow(i); });
  for (size_t i = 0; i < session.expectations.size(); ++i) {
    expectationRows_[i].text->setValue(session.expectations[i].that);
    expectationRows_[i].text->setError(workspace_.check().expectations[i]);
  }
  refreshVerdicts();
}

void SetupPanel::refreshBackward() {
  const std::optional<BackwardSpec>& backward = workspace_.session().backward;
  loss_->setValue(backward ? backward->loss : "");
  // Without a loss the other two keep their text, so that clearing it to type another loses nothing.
  if (backward && parseList(keep_->value()) != backward->keep) keep_->setValue(join(backward->keep, ", "));
  if (backward && scaleIn(*scale_).value_or(backward->lossScale) != backward->lossScale) {
    scale_->setValue(fmt::format("{}", backward->lossScale));
  }
  keep_->setEnabled(backward.has_value());
  scale_->setEnabled(backward.has_value());
  loss_->setError(workspace_.check().loss);
  keep_->setError(workspace_.check().keep);
}

void SetupPanel::refreshVerdicts() {
  const ResultEvent* result = workspace_.view().trace()->result();
  for (const Row& row : expectationRows_) {
    row.verdict->clear();
    if (!result) continue;
    const auto found = std::ranges::find(result->expectations, row.text->value(), &ExpectationResult::that);
    if (found == result->expectations.end()) continue;
    row.verdict->setPixmap((found->passed ? iconOf(Symbol::Passed) : iconOf(Mark::Failure)).pixmap(16));
    row.verdict->setToolTip(found->passed ? tr("Held in the last run") : tr("Failed in the last run"));
  }
}

}  // namespace hookscope::ui
