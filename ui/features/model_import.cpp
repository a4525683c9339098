#include <QCheckBox>
#include <QComboBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QMainWindow>
#include <QRegularExpression>
#include <QSettings>
#include <QToolButton>
#include <array>

#include "ui/features/features.h"
#include "ui/features/importing/export_again.h"
#include "ui/features/importing/export_dialog.h"
#include "ui/shell/actions.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

constexpr const char* kFolderKey = "import/folder";
constexpr std::array kAttentions{"", "eager", "sdpa"};

enum Purpose : uint8_t { OnePass, Decoding, Training };

/// What to import, how, and where to.
class ImportForm : public QFormLayout {
  Q_DECLARE_TR_FUNCTIONS(ImportForm)

 public:
  explicit ImportForm(QString folder) : folder_(std::move(folder)) {
    setContentsMargins(0, 0, 0, 0);
    source_->setObjectName("import-source");
    source_->setPlaceholderText(tr("A name such as openai-community/gpt2, or a folder with config.json"));
    headless_->setObjectName("import-no-head");
    output_->setObjectName("import-output");
    addPathRow(tr("&Model"), source_, tr("Choose a model's folder…"), [this] {
      return QFileDialog::getExistingDirectory(parentWidget(), tr("Choose the folder that holds config.json"));
    });
    addRow(QString(), plainLabel(tr("Code that comes with a model is never run."), Tone::Muted));
    addRow(tr("&Export"), purpose_);
    addRow(tr("&Attention"), attention_);
    addRow(QString(), headless_);
    addPathRow(tr("&Save as"), output_, tr("Choose where to save it…"), [this] {
      return QFileDialog::getSaveFileName(parentWidget(), tr("Save the model"), output(), tr("Models (*.pt2)"), nullptr,
                                          QFileDialog::DontConfirmOverwrite);
    });
  }

  void steer(ExportDialog& dialog) {
    const auto report = [this, &dialog] {
      headless_->setEnabled(purpose_->currentIndex() != Decoding);
      output_->setPlaceholderText(proposedOutput());
      dialog.setRequest(request());
    };
    for (QLineEdit* field : {source_, output_}) connect(field, &QLineEdit::textChanged, this, report);
    for (QComboBox* box : {purpose_, attention_}) connect(box, &QComboBox::currentIndexChanged, this, report);
    connect(headless_, &QCheckBox::toggled, this, report);
    report();
    source_->setFocus();
  }

 private:
  void addPathRow(const QString& title, QLineEdit* field, const QString& tooltip, const std::function<QString()>& ask) {
    QToolButton* browse = iconButton(Symbol::Open, field->objectName() + "-browse", tooltip);
    connect(browse, &QToolButton::clicked, this, [field, ask] {
      if (const QString path = ask(); !path.isEmpty()) field->setText(path);
    });
    auto* row = new QHBoxLayout;
    row->addWidget(field, 1);
    row->addWidget(browse);
    auto* label = new QLabel(title);
    label->setBuddy(field);
    addRow(label, row);
  }

  /// The helper runs in another folder, so a local one is spelled out. People also paste a model's address.
  QString source() const {
    static const QRegularExpression address(R"(^https?://[^/]+/([^/?#]+(?:/[^/?#]+)?)/?(?:tree/main/?)?$)");
    const QString typed = source_->text().trimmed();
    if (const QRegularExpressionMatch match = address.match(typed); match.hasMatch()) return match.captured(1);
    const bool isPath = typed.startsWith('~') || typed.startsWith('.') || QFileInfo::exists(typed);
    return isPath ? QDir::cleanPath(absolutePath(typed)) : typed;
  }

  QString proposedOutput() const {
    const QString name = source().section('/', -1, -1, QString::SectionSkipEmpty);
    const char* ending = std::array{".pt2", "-decode.pt2", "-train.pt2"}.at(purpose_->currentIndex());
    return QDir(folder_).filePath((name.isEmpty() ? "model" : name) + ending);
  }

  QString output() const {
    const QString typed = output_->text().trimmed();
    if (typed.isEmpty()) return proposedOutput();
    const QString path = absolutePath(typed.startsWith('~') ? typed : QDir(folder_).filePath(typed));
    if (QFileInfo(path).isDir() && typed.contains('/'))
      return QDir(path).filePath(QFileInfo(proposedOutput()).fileName());
    return path.endsWith(".pt2", Qt::CaseInsensitive) ? path : path + ".pt2";
  }

  ExportDialog::Request request() const {
    return {.origin = {.source = source().toStdString(),
                       .attention = kAttentions.at(attention_->currentIndex()),
                       .hasHead = !headless_->isChecked() || purpose_->currentIndex() == Decoding,
                       .isTraining = purpose_->currentIndex() == Training,
                       .isDecodeStep = purpose_->currentIndex() == Decoding},
            .output = output(),
            .button = QFileInfo::exists(output()) ? tr("Import and replace the file") : tr("Import"),
            .obstacle = source().isEmpty() ? tr("Give a model's name or folder.") : QString()};
  }

  QString folder_;
  QLineEdit* source_ = new QLineEdit;
  QComboBox* purpose_ = choiceBox("import-purpose", {tr("One forward pass"), tr("A decode step, to generate text"),
                                                     tr("Training mode, with the model's own loss")});
  QComboBox* attention_ =
      choiceBox("import-attention",
                {tr("As the model prefers"), tr("Spelled out as matmul and softmax (eager)"), tr("One op (sdpa)")});
  QCheckBox* headless_ = new QCheckBox(tr("Leave out the task's &head"));
  QLineEdit* output_ = new QLineEdit;
};

void openImportDialog(const Shell& shell) {
  const QString home = QDir::homePath();
  auto* form = new ImportForm(shell.settings ? shell.settings->value(kFolderKey, home).toString() : home);
  auto* dialog = new ExportDialog(&shell.window, ImportForm::tr("Import from Hugging Face"), form, shell.settings);
  form->steer(*dialog);
  dialog->python().findUsable();
  QObject::connect(dialog, &QDialog::accepted, &shell.window, [shell, dialog] {
    const QString file = dialog->request().output;
    if (shell.settings) shell.settings->setValue(kFolderKey, QFileInfo(file).path());
    shell.workspace.open(file.toStdString());
  });
  dialog->open();
}

}  // namespace

void addModelImport(const Shell& shell) {
  QAction* action = addCommand(shell.fileMenu, "import", ImportForm::tr("&Import from Hugging Face…"),
                               Qt::CTRL | Qt::SHIFT | Qt::Key_I, [shell] { openImportDialog(shell); });
  shell.fileMenu.insertAction(shell.sourcesEnd, action);
  addExportAgain(shell);
}

}  // namespace hookscope::ui
