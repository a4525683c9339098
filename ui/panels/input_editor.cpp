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
#include "core/inputs/sizes.h"
#include "ui/models/input_text.h"
#include "ui/models/value_text.h"
#include "ui/panels/image_settings_form.h"
#include "ui/panels/input_sources.h"
#include "ui/widgets/code_edit.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

using Source = InputSpec::Source;

constexpr int kTypingDelayMilliseconds = 300;
constexpr int64_t kMostValuesToType = 4096;

bool isMedia(std::optional<Source> source) { return source == Source::Image || source == Source::Audio; }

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

/// `i64  1×13, axes 0, 1 can vary`, with the sizes of the last run, or else the example's.
QString declarationOf(const Model& model, const Trace& trace, const Value& input) {
  QString shape = declaredShapeText(input);
  if (const auto example = model.exampleInputs.find(input.name); example != model.exampleInputs.end()) {
    shape = formatShape(example->second.shape());
  }
  if (input.site != kNoSite && !trace.at(input.site).calls.empty()) {
    if (const Record& given = trace.at(input.site).calls.back()->output; given.isLeaf())
      shape = formatShape(given.leaf.shape);
  }
  QStringList open;
  for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
    if (isOpen((*input.shape)[axis])) open << QString::number(axis);
  }
  QString text = (input.dtype ? shortName(*input.dtype) + "  " : "") + shape;
  if (open.isEmpty()) return text;
  return (open.size() == 1 ? QObject::tr("%1, axis %2 can vary") : QObject::tr("%1, axes %2 can vary"))
      .arg(text, open.join(", "));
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
      usualShape_(input && input->shape ? toQt(toString(InputSizes().choose(*input))) : QString()),
      offered_(sourcesFor(input)),
      source_(choiceBox("source", {workspace.model()->exampleInputs.contains(name_) ? tr("Example") : tr("Default")})),
      error_(wrappedLabel({}, Tone::Danger)),
      reading_([this](const QString& cause) { showText(*error_, cause); }) {
  setObjectName("input-" + toQt(name_));
  error_->setObjectName("error");
  auto* title = tight(new QVBoxLayout);
  title->setSpacing(0);
  title->addWidget(wrappedLabel(toQt(name_)));
  title->addWidget(makeDeclaration(input));
  if (isExtra_) source_->setItemText(0, tr("Remove"));
  for (const Source source : offered_) source_->addItem(titleOf(source), static_cast<int>(source));
  auto* top = tight(new QHBoxLayout);
  top->addLayout(title, 1);
  top->addWidget(source_);
  auto* column = tight(new QVBoxLayout(this));
  column->addLayout(top);
  column->addWidget(error_);
  error_->hide();

  typingDelay_.setSingleShot(true);
  typingDelay_.setInterval(kTypingDelayMilliseconds);
  connect(&typingDelay_, &QTimer::timeout, this, &InputEditor::tryFields);
  connect(source_, &QComboBox::activated, this, &InputEditor::choose);
  connect(&workspace_, &Workspace::sessionChanged, this, &InputEditor::followSession);
  followSession();
}

void InputEditor::makeFields() {
  values_ = new CodeEdit("values", "[[1, 2, 3]]");
  text_ = new CodeEdit("text", tr("Type a sentence"));
  path_ = new CodeEdit("path", "batch.npz");
  mediaPath_ = new CodeEdit("media-path", tr("Choose or drop a file"));
  key_ = choiceBox("key", {});
  distribution_ = choiceBox("distribution", {"normal", "uniform"});
  seed_ = new QSpinBox;
  shape_ = new CodeEdit("shape", tr("shape, if it is dynamic"));
  filePage_ = makeFilePage();
  mediaPage_ = makeMediaPage();
  randomPage_ = makeRandomPage();
  imageSettings_ = new ImageSettingsForm;
  auto* column = static_cast<QVBoxLayout*>(layout());
  for (QWidget* widget :
       std::initializer_list<QWidget*>{values_, text_, filePage_, mediaPage_, imageSettings_, randomPage_, shape_}) {
    column->insertWidget(column->indexOf(error_), widget);
  }

  for (CodeEdit* field : findChildren<CodeEdit*>()) {
    connect(field, &CodeEdit::edited, &typingDelay_, qOverload<>(&QTimer::start));
    connect(field, &CodeEdit::submitted, this, &InputEditor::tryFields);
  }
  connect(seed_, &QSpinBox::valueChanged, this, [this] { typingDelay_.start(); });
  connect(key_, &QComboBox::activated, this, &InputEditor::tryFields);
  connect(distribution_, &QComboBox::activated, this, &InputEditor::tryFields);
}

bool InputEditor::offers(Source source) const { return std::ranges::count(offered_, source) > 0; }

void InputEditor::takeMedia(Source source, const Path& file) {
  showSource(source);
  mediaPath_->setValue(file.string());
  choose();
}

bool InputEditor::isOwn(const InputSpec& spec) const { return spec.name == name_ || lowerCase(spec.name) == name_; }

QWidget* InputEditor::makeDeclaration(const Value* input) {
  QLabel* label = wrappedLabel(tr("Not taken by the model; for expressions"), Tone::Muted);
  label->setObjectName("declaration");
  if (!input) return label;
  const auto show = [this, label, input = *input, model = workspace_.model()] {
    if (workspace_.model() == model) label->setText(declarationOf(*model, *workspace_.view().trace(), input));
  };
  connect(&workspace_.runs(), &RunController::finished, label, show);
  show();
  return label;
}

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

QWidget* InputEditor::makeMediaPage() {
  auto* page = new QWidget;
  mediaPath_->leaveUndoToWindow();  // It has the focus after a drop, which Ctrl+Z should take back.
  QToolButton* button = iconButton(Symbol::Open, "media-browse", tr("Choose a file"));
  connect(button, &QToolButton::clicked, this, &InputEditor::browse);
  auto* row = tight(new QHBoxLayout(page));
  row->addWidget(mediaPath_);
  row->addWidget(button, 0, Qt::AlignTop);
  return page;
}

QWidget* InputEditor::makeRandomPage() {
  auto* page = new QWidget;
  seed_->setObjectName("seed");
  seed_->setPrefix(tr("seed "));
  seed_->setMaximum(INT32_MAX);
  auto* row = tight(new QHBoxLayout(page));
  row->addWidget(distribution_, 1);
  row->addWidget(seed_, 1);
  return page;
}

std::optional<Source> InputEditor::chosenSource() const {
  const QVariant source = source_->currentData();
  return source.isValid() ? std::optional(static_cast<Source>(source.toInt())) : std::nullopt;
}

void InputEditor::showSource(std::optional<Source> source) {
  // A session file may use a source that is not on offer, which is listed only for as long as it does.
  source_->removeItem(static_cast<int>(offered_.size()) + 1);
  if (source && !offers(*source)) source_->addItem(titleOf(*source), static_cast<int>(*source));
  source_->setCurrentIndex(source ? source_->findData(static_cast<int>(*source)) : 0);
  showPage();
}

CodeEdit* InputEditor::mainField() const {
  const std::optional<Source> source = chosenSource();
  if (source == Source::Values) return values_;
  if (source == Source::Text) return text_;
  if (source == Source::File) return path_;
  if (source == Source::Default) return shape_;
  return isMedia(source) ? mediaPath_ : nullptr;
}

void InputEditor::showPage() {
  const std::optional<Source> source = chosenSource();
  if (!values_ && !source) return;
  if (!values_) makeFields();
  values_->setVisible(source == Source::Values);
  text_->setVisible(source == Source::Text);
  filePage_->setVisible(source == Source::File);
  mediaPage_->setVisible(isMedia(source));
  imageSettings_->setVisible(source == Source::Image);
  randomPage_->setVisible(source == Source::Random);
  shape_->setVisible(source == Source::Random || source == Source::Default);
}

void InputEditor::choose() {
  typingDelay_.stop();
  reading_.cancel();
  showPage();
  error_->hide();
  if (chosenSource() == Source::Values && values_->value().empty()) {
    const auto& examples = workspace_.model()->exampleInputs;
    const auto example = examples.find(name_);
    if (example != examples.end() && example->second.count() <= kMostValuesToType) {
      values_->setValue(formatValues(example->second));
    }
  }
  if (chosenSource() == Source::Default && shape_->value().empty()) shape_->setValue(usualShape_.toStdString());
  CodeEdit* field = mainField();
  if (field) field->setFocus();
  if (!field || !field->value().empty()) tryFields();
}

void InputEditor::browse() {
  const QString file =
      QFileDialog::getOpenFileName(this, tr("Choose an input"), toQt(workspace_.session().model.parent_path().string()),
                                   fileFilter(chosenSource().value_or(Source::File)));
  if (file.isEmpty()) return;
  (isMedia(chosenSource()) ? mediaPath_ : path_)->setValue(file.toStdString());
  tryFields();
}

std::optional<InputSpec> InputEditor::typedSpec() const {
  const std::optional<Source> source = chosenSource();
  if (!source) return std::nullopt;
  const auto pathIn = [&session = workspace_.session()](const CodeEdit& field) {
    return ((session.file.empty() ? session.model : session.file).parent_path() / trimmed(field.value()))
        .lexically_normal();
  };
  InputSpec spec{.name = name_, .source = *source};
  switch (*source) {
    case Source::Values:
      spec.values = parseValues(values_->value());
      break;
    case Source::Text:
      spec.text = text_->value();
      break;
    case Source::File:
      spec.path = pathIn(*path_);
      spec.key = key_->currentText().toStdString();
      break;
    case Source::Image:
      spec.image = imageSettings_->typed();
      [[fallthrough]];
    case Source::Audio:
      spec.path = pathIn(*mediaPath_);
      break;
    case Source::Random:
      spec.text = distribution_->currentText().toStdString();
      spec.seed = static_cast<uint64_t>(seed_->value());
      spec.shape = parseShape(shape_->value());
      break;
    case Source::Default:
      spec.shape = parseShape(shape_->value());
      if (!spec.shape) return std::nullopt;
      break;
  }
  return spec;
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
    const QStringList keys = spec.source == Source::File ? settleKey(spec) : QStringList();
    const std::optional<Error> cause = errorOf([&] { InputBatches(*model, {spec}, rows, {spec.name}).at(0); });
    return [this, refuse, spec, keys, cause] {
      if (spec.source == Source::File) showKeys(keys, spec.key);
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
  // Typing is undone as a whole, but images and sounds one by one.
  const QString typingIn = isMedia(chosenSource()) ? QString() : objectName() + source_->currentText();
  workspace_.document().edit(tr("Change input"), change, typingIn);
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
  typingDelay_.stop();
  if (!spec) return showSource(std::nullopt);
  showSource(spec->source);
  if (spec->source == Source::Values) values_->setValue(formatValues(spec->values));
  if (spec->source == Source::Text) text_->setValue(spec->text);
  if (isMedia(spec->source)) mediaPath_->setValue(spec->path.string());
  if (spec->source == Source::Random) {
    distribution_->setCurrentText(toQt(spec->text));
    seed_->setValue(static_cast<int>(std::min<uint64_t>(spec->seed, INT32_MAX)));
  }
  shape_->setValue(spec->shape ? toString(*spec->shape) : "");
  imageSettings_->setSettings(spec->image);
  if (spec->source == Source::File) {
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
