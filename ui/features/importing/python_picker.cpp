#include "ui/features/importing/python_picker.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QMessageBox>
#include <QSettings>
#include <QStandardPaths>
#include <QToolButton>

#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

constexpr const char* kPythonKey = "import/python";

QString ownEnvironment() {
  return QStandardPaths::writableLocation(QStandardPaths::GenericDataLocation) + "/hookscope/python-environment";
}

QString remembered(const QSettings* settings) {
  const QString python = settings ? settings->value(kPythonKey).toString() : QString();
  return QFileInfo(python).isExecutable() ? python : QString();
}

/// The likeliest first.
QStringList foundPythons(const QSettings* settings) {
  QStringList found{remembered(settings)};
  for (const QString& root :
       {qEnvironmentVariable("VIRTUAL_ENV"), qEnvironmentVariable("CONDA_PREFIX"), ownEnvironment()}) {
    if (!root.isEmpty()) found << root + "/bin/python";
  }
  found << QStandardPaths::findExecutable("python3") << QStandardPaths::findExecutable("python");
  found.removeIf([](const QString& python) { return !QFileInfo(python).isExecutable(); });
  found.removeDuplicates();
  return found;
}

}  // namespace

PythonPicker::PythonPicker(QSettings* settings)
    : settings_(settings), choices_(choiceBox("python", foundPythons(settings))), verdict_(wrappedLabel()) {
  choices_->setEditable(true);
  choices_->setCompleter(nullptr);
  choices_->setInsertPolicy(QComboBox::NoInsert);
  choices_->setAccessibleName(tr("Python"));
  choices_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  choices_->lineEdit()->setPlaceholderText(tr("The path of a Python with torch and transformers"));
  verdict_->setObjectName("python-verdict");
  verdict_->hide();
  setFocusProxy(choices_);
  QToolButton* browse = iconButton(Symbol::Open, "python-browse", tr("Choose a Python…"));
  auto* row = new QHBoxLayout;
  row->addWidget(choices_, 1);
  row->addWidget(browse);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(0, 0, 0, 0);
  column->setSpacing(3);
  column->addLayout(row);
  column->addWidget(verdict_);

  check_.onEnd = [this](CommandJob::Outcome outcome) { showVerdict(outcome); };
  connect(choices_, &QComboBox::editTextChanged, this, [this] { onChange(); });
  connect(choices_, &QComboBox::activated, this, [this] { choose(python()); });
  connect(choices_->lineEdit(), &QLineEdit::textEdited, this, [this] {
    untried_.clear();
    checked_.clear();
    verdict_->hide();
  });
  connect(choices_->lineEdit(), &QLineEdit::editingFinished, this, [this] {
    if (choices_->lineEdit()->isModified() && python() != checked_) check();
  });
  connect(browse, &QToolButton::clicked, this, [this] {
    const QString file = QFileDialog::getOpenFileName(this, tr("Choose a Python"), QFileInfo(python()).path(), {},
                                                      nullptr, QFileDialog::DontResolveSymlinks);
    if (!file.isEmpty()) choose(file);
  });
}

QString PythonPicker::python() const {
  QString typed = choices_->currentText().trimmed();
  if (!typed.contains('/')) {
    const QString found = QStandardPaths::findExecutable(typed);
    return found.isEmpty() ? typed : found;
  }
  typed = absolutePath(typed);
  return QFileInfo(typed).isDir() ? QDir(typed).filePath("bin/python") : typed;
}

void PythonPicker::choose(const QString& python) {
  untried_.clear();
  choices_->setEditText(python);
  check();
}

void PythonPicker::check() {
  checked_ = python();
  setTone(*verdict_, Tone::Muted);
  showText(*verdict_, checked_.isEmpty() ? tr("Choose a Python, 3.10 or newer.") : tr("Checking…"));
  if (!checked_.isEmpty()) check_.start({helperCommand(checked_, {"check"})});
}

void PythonPicker::findUsable() {
  if (remembered(settings_).isEmpty()) untried_ = foundPythons(settings_).mid(1);
  check();
}

void PythonPicker::showVerdict(CommandJob::Outcome outcome) {
  if (checked_ != python()) return;
  const bool isUsable = outcome == CommandJob::Outcome::Done;
  if (!isUsable && !untried_.isEmpty()) {
    choices_->setEditText(untried_.takeFirst());
    QMetaObject::invokeMethod(this, [this] { check(); }, Qt::QueuedConnection);
    return;
  }
  setTone(*verdict_, isUsable ? Tone::Success : Tone::Danger);
  showText(*verdict_, isUsable ? check_.cause()
                               : tr("It will not do: %1. Choose another, or make an environment.").arg(check_.cause()));
  if (isUsable) remember();
}

void PythonPicker::remember() {
  if (settings_) settings_->setValue(kPythonKey, python());
}

void PythonPicker::offerEnvironment(const std::function<void(const QList<Command>&, const QString&)>& make) {
  const QString folder = ownEnvironment();
  const QString made = folder + "/bin/python";
  QList<Command> commands{
      {made,
       {"-m", "pip", "install", "torch>=2.10", "transformers>=5", "timm>=1", "safetensors", "numpy", "sentencepiece"}}};
  if (python() != made) commands.prepend({python().isEmpty() ? "python3" : python(), {"-m", "venv", folder}});
  QStringList shown;
  for (const Command& command : std::as_const(commands)) shown << command.shown();
  QMessageBox box(QMessageBox::Question, tr("Make an environment"),
                  tr("Make a Python environment for Hookscope? It changes no other. pip downloads these packages "
                     "and what they need, which takes several gigabytes.\n\n%1")
                      .arg(shown.join("\n\n")),
                  QMessageBox::Yes | QMessageBox::Cancel, this);
  box.setTextFormat(Qt::PlainText);
  if (box.exec() == QMessageBox::Yes) make(commands, made);
}

}  // namespace hookscope::ui
