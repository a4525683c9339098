#include "ui/panels/input_editor.h"

#include <QComboBox>
#include <QFileDialog>
#include <QLabel>
#include <QSpinBox>
#include <QToolButton>
#include <QVBoxLayout>
#include <algorithm>

#include "core/base/text.h"
#include "core/formats/arrays.h"
#include "core/inputs/batches.h"
#include "ui/models/call_parts.h"
#include "ui/models/input_text.h"
#include "ui/widgets/code_edit.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

/// The rows of the source box. The last is there only for a source that this editor has no fields for.
enum Choice : uint8_t { Default, Values, File, Random, AsInFile };

constexpr int kTypingDelayMilliseconds = 300;
constexpr int64_t kMostValuesToType = 4096;

Choice choiceOf(const std::optional<InputSpec>& spec) {
  if (!spec) return Default;
  if (spec->source == InputSpec::Source::Values) return Values;
  if (spec->source == InputSpec::Source::File) return File;
  return spec->source == InputSpec::Source::Random ? Random : AsInFile;
}

/// The file's arrays. A key that is not among them becomes the likeliest that is.
QStringList settleKey(InputSpec& spec) {
  QStringList keys;
  for (const NamedArray& array : readArrays(spec.path)) keys << toQt(array.name);
  if (keys.size() < 2) {
    spec.key.clear();
    return {};
  }
  if (!keys.contains(toQt(spec.key))) spec.key = keys.contains(toQt(spec.name)) ? spec.name : keys[0].toStdString();
  return keys;
}

QString declarationOf(const Model& model, const Value& input) {
  const QString shape = declaredShapeText(input);
  QString text = (input.dtype ? shortName(*input.dtype) + "  " : "") + shape;
  const auto example = model.exampleInputs.find(input.name);
  if (example != model.exampleInputs.end() && shape.contains('?'))
    text += QObject::tr(", example %1").arg(formatShape(example->second.shape()));
  return text;
}

template <class Layout>
Layout* tight(Layout* layout) {
  layout->setContentsMargins(0, 0, 0, 0);
  layout->setSpacing(4);
  return layout;
}

}  // namespace

InputEditor::InputEditor(Workspace& workspace, std::string name, const Value* input)
    : workspace_(workspace),
      name_(std::move(name)),
      isExtra_(input == nullptr),
      source_(choiceBox("source", {workspace.model()->exampleInputs.contains(name_) ? tr("Example") : tr("Default"),
                                   tr("Values"), tr("File"), tr("Random")})),
      values_(new CodeEdit("values", "[[1, 2, 3]]")),
      path_(new CodeEdit("path", "batch.npz")),
      key_(choiceBox("key", {})),
      distribution_(choiceBox("distribution", {"normal", "uniform"})),
      seed_(new QSpinBox),
      shape_(new CodeEdit("shape", tr("shape, if it is dynamic"))),
      filePage_(makeFilePage()),
      randomPage_(makeRandomPage()),
      error_(wrappedLabel({}, Tone::Danger)),
      reading_([this](const QString& cause) { showText(*error_, cause); }) {
  setObjectName("input-" + toQt(name_));
  error_->setObjectName("error");
  auto* title = tight(new QVBoxLayout);
  title->setSpacing(0);
  title->addWidget(wrappedLabel(toQt(name_)));
  title->addWidget(wrappedLabel(
      input ? declarationOf(*workspace.model(), *input) : tr("Not taken by the model; for expressions"), Tone::Muted));
  if (isExtra_) source_->setItemText(Default, tr("Remove"));
  auto* top = tight(new QHBoxLayout);
  top->addLayout(title, 1);
  top->addWidget(source_);
  auto* column = tight(new QVBoxLayout(this));
  column->addLayout(top);
  for (QWidget* widget : std::initializer_list<QWidget*>{values_, filePage_, randomPage_, error_}) {
    column->addWidget(widget);
    widget->hide();
  }

  typingDelay_.setSingleShot(true);
  typingDelay_.setInterval(kTypingDelayMilliseconds);
  connect(&typingDelay_, &QTimer::timeout, this, &InputEditor::tryFields);
  for (CodeEdit* field : {values_, path_, shape_}) {
    connect(field, &CodeEdit::edited, &typingDelay_, qOverload<>(&QTimer::start));
    connect(field, &CodeEdit::submitted, this, &InputEditor::tryFields);
  }
  connect(seed_, &QSpinBox::valueChanged, this, [this] { typingDelay_.start(); });
  connect(key_, &QComboBox::activated, this, &InputEditor::tryFields);
  connect(distribution_, &QComboBox::activated, this, &InputEditor::tryFields);
  connect(source_, &QComboBox::activated, this, &InputEditor::choose);
  connect(&workspace_, &Workspace::sessionChanged, this, &InputEditor::followSession);
  followSession();
}

bool InputEditor::isOwn(const InputSpec& spec) const { return spec.name == name_ || lowerCase(spec.name) == name_; }

QWidget* InputEditor::makeFilePage() {
  auto* page = new QWidget;
  QToolButton* button = iconButton(Symbol::Open, "browse", tr("Choose a file of arrays"));
  connect(button, &QToolButton::clicked, this, &InputEditor::browse);
  auto* row = tight(new QHBoxLayout);
  row->addWidget(path_);
  row->addWidget(button, 0, Qt::AlignTop);
  auto* column = tight(new QVBoxLayout(page));
  column->addLayout(row);
  column->addWidget(key_);
  key_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  key_->setToolTip(tr("Which of the file's arrays"));
  key_->hide();
  return page;
}

QWidget* InputEditor::makeRandomPage() {
  auto* page = new QWidget;
  seed_->setObjectName("seed");
  seed_->setPrefix(tr("seed "));
  seed_->setMaximum(INT32_MAX);
  auto* row = tight(new QHBoxLayout);
  row->addWidget(distribution_, 1);
  row->addWidget(seed_, 1);
  auto* column = tight(new QVBoxLayout(page));
  column->addLayout(row);
  column->addWidget(shape_);
  return page;
}

void InputEditor::showPage() {
  values_->setVisible(source_->currentIndex() == Values);
  filePage_->setVisible(source_->currentIndex() == File);
  randomPage_->setVisible(source_->currentIndex() == Random);
}

void InputEditor::choose(int source) {
  showPage();
  error_->hide();
  if (source == Values && values_->value().empty()) {
    const auto& examples = workspace_.model()->exampleInputs;
    const auto example = examples.find(name_);
    if (example != examples.end() && example->second.count() <= kMostValuesToType) {
      values_->setValue(formatValues(example->second));
    }
  }
  CodeEdit* field = source == Values ? values_ : source == File ? path_ : nullptr;
  if (field) field->setFocus();
  if (!field || !field->value().empty()) tryFields();
}

void InputEditor::browse() {
  const QString file =
      QFileDialog::getOpenFileName(this, tr("Choose an input"), toQt(workspace_.session().model.parent_path().string()),
                                   tr("Arrays (*.npy *.npz *.safetensors *.csv *.pt);;All files (*)"));
  if (file.isEmpty()) return;
  path_->setValue(file.toStdString());
  tryFields();
}

std::optional<InputSpec> InputEditor::typedSpec() const {
  const Session& session = workspace_.session();
  switch (source_->currentIndex()) {
    case Values:
      return InputSpec{.name = name_, .source = InputSpec::Source::Values, .values = parseValues(values_->value())};
    case File:
      return InputSpec{
          .name = name_,
          .source = InputSpec::Source::File,
          .path = ((session.file.empty() ? session.model : session.file).parent_path() / trimmed(path_->value()))
                      .lexically_normal(),
          .key = key_->currentText().toStdString()};
    case Random:
      return InputSpec{.name = name_,
                       .source = InputSpec::Source::Random,
                       .text = distribution_->currentText().toStdString(),
                       .seed = static_cast<uint64_t>(seed_->value()),
                       .shape = parseShape(shape_->value())};
    case AsInFile:
      return shown_;
    default:
      return std::nullopt;
  }
}

void InputEditor::tryFields() {
  typingDelay_.stop();
  reading_.cancel();
  const auto refuse = [this](const Error& cause) { showText(*error_, describe(cause)); };
  std::optional<InputSpec> typed;
  if (const auto cause = errorOf([&] { typed = typedSpec(); })) return refuse(*cause);
  if (!typed) return commit(std::nullopt);

  // Checked alone, since inputs that share a size can only be changed one after the other.
  const int64_t rows = workspace_.session().train ? workspace_.session().train->batchSize : 0;
  const auto read = [this, refuse, model = workspace_.view().model(), typed, rows]() -> LatestJob::Delivery {
    InputSpec spec = *typed;
    const QStringList keys = spec.source == InputSpec::Source::File ? settleKey(spec) : QStringList();
    const std::optional<Error> cause = errorOf([&] { InputBatches(*model, {spec}, rows, {spec.name}).at(0); });
    return [this, refuse, spec, keys, cause] {
      showKeys(keys, spec.key);
      if (cause) return refuse(*cause);
      commit(spec);
    };
  };
  reading_.start(read);
}

void InputEditor::commit(const std::optional<InputSpec>& spec) {
  error_->hide();
  shown_ = spec;
  const auto change = [&](Session& session) {
    const auto old = std::ranges::find_if(session.inputs, [this](const InputSpec& other) { return isOwn(other); });
    if (old == session.inputs.end()) {
      if (spec) session.inputs.push_back(*spec);
    } else if (spec) {
      *old = *spec;
    } else {
      session.inputs.erase(old);
    }
  };
  workspace_.document().edit(tr("Change input"), change, objectName() + source_->currentText());
}

void InputEditor::showKeys(const QStringList& keys, const std::string& chosen) {
  key_->clear();
  key_->addItems(keys);
  key_->setCurrentText(toQt(chosen));
  key_->setHidden(keys.isEmpty());
}

void InputEditor::followSession() {
  const std::vector<InputSpec>& inputs = workspace_.session().inputs;
  const auto found = std::ranges::find_if(inputs, [this](const InputSpec& other) { return isOwn(other); });
  const std::optional<InputSpec> spec = found == inputs.end() ? std::nullopt : std::optional(*found);
  if (isExtra_ && parentWidget()) setVisible(spec.has_value());
  if (spec && shown_ ? isSameInput(*spec, *shown_) : !spec && !shown_) return;

  shown_ = spec;
  reading_.cancel();
  error_->hide();
  const Choice choice = choiceOf(spec);
  source_->removeItem(AsInFile);
  if (choice == AsInFile) source_->addItem(tr("As in the file"));
  source_->setCurrentIndex(choice);
  showPage();
  if (choice == Values) values_->setValue(formatValues(spec->values));
  if (choice == Random) {
    distribution_->setCurrentText(toQt(spec->text));
    seed_->setValue(static_cast<int>(std::min<uint64_t>(spec->seed, INT32_MAX)));
    shape_->setValue(spec->shape ? toString(*spec->shape) : "");
  }
  if (choice == File) {
    path_->setValue(spec->path.string());
    showKeys(spec->key.empty() ? QStringList() : QStringList{toQt(spec->key)}, spec->key);
    reading_.start([this, spec]() -> LatestJob::Delivery {
      InputSpec copy = *spec;
      return [this, keys = settleKey(copy), key = spec->key] { showKeys(keys, key); };
    });
  }
  typingDelay_.stop();
}

}  // namespace hookscope::ui
