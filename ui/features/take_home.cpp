#include <QApplication>
#include <QClipboard>
#include <QDialog>
#include <QDialogButtonBox>
#include <QLabel>
#include <QMainWindow>
#include <QPlainTextEdit>
#include <QProgressBar>
#include <QPushButton>
#include <QVBoxLayout>
#include <stop_token>

#include "core/base/text.h"
#include "core/handover/onnx/mixed_precision.h"
#include "core/handover/script/script.h"
#include "ui/features/features.h"
#include "ui/shell/actions.h"
#include "ui/state/naming.h"
#include "ui/theme/theme.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"
#include "ui/widgets/saving.h"

namespace hookscope::ui {
namespace {

using script::Framework;

QString stemOf(const Session& session) { return toQt(session.model.stem().string()); }

/// The script for the session as it was when this opened.
class ScriptDialog : public QDialog {
 public:
  ScriptDialog(Workspace& workspace, QWidget& window)
      : QDialog(&window), model_(workspace.view().model()), session_(workspace.session()) {
    setObjectName("script-dialog");
    setWindowTitle(tr("The session as a Python script"));
    setAttribute(Qt::WA_DeleteOnClose);
    resize(QSize(860, 640).boundedTo(window.size()));

    auto* frameworks = new Segments({"PyTorch", "Paddle"});
    frameworks->setCurrent(model_->format.starts_with("Paddle") ? 1 : 0);
    connect(frameworks, &Segments::chosen, this, &ScriptDialog::write);
    verdict_->setObjectName("script-verdict");
    progress_->setRange(0, 0);
    progress_->setFixedWidth(120);
    code_->setObjectName("script-text");
    code_->setAccessibleName(tr("Script"));
    code_->setReadOnly(true);
    code_->setFont(codeFont());
    code_->setLineWrapMode(QPlainTextEdit::NoWrap);
    code_->setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);

    auto* top = new QHBoxLayout;
    top->setSpacing(12);
    top->addWidget(frameworks);
    top->addWidget(verdict_, 1);
    top->addWidget(progress_);
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(top);
    layout->addWidget(code_, 1);
    layout->addWidget(makeButtons());
    write(frameworks->current());
  }
  ~ScriptDialog() override { stop_.request_stop(); }

 private:
  QWidget* makeButtons() {
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    copy_ = buttons->addButton(tr("&Copy"), QDialogButtonBox::ActionRole);
    copy_->setObjectName("script-copy");
    connect(copy_, &QPushButton::clicked, this, [this] {
      QApplication::clipboard()->setText(toQt(text_));
      copy_->setText(tr("&Copied"));
    });
    save_ = buttons->addButton(tr("&Save…"), QDialogButtonBox::ActionRole);
    save_->setObjectName("script-save");
    connect(save_, &QPushButton::clicked, this, [this] {
      const Path file = askWhereToSave(*this, "hookscope_session", "py");
      if (!file.empty())
        saveInBackground(*parentWidget(), file, [file, text = text_] { writeFileAtomically(file, text); });
    });
    return buttons;
  }

  void write(int choice) {
    std::exchange(stop_, {}).request_stop();
    present({}, tr("Writing the script, and trying its precision in the engine…"), Tone::Muted);
    progress_->show();
    job_.start([this, model = model_, session = session_, choice, stop = stop_.get_token()] {
      const Script written = writeScript(model, session, choice == 0 ? Framework::Torch : Framework::Paddle, stop);
      return [this, written] {
        QString line = written.verdict.empty() ? tr("The session sets no precision.") : toQt(written.verdict);
        if (!written.notes.empty())
          line += tr(" See %1 at the top.").arg(formatCount(std::ssize(written.notes), "note"));
        present(written.text, line,
                written.verdict.empty() ? Tone::Muted
                : written.isVerified    ? Tone::Success
                                        : Tone::Warning);
      };
    });
  }

  void present(const std::string& text, const QString& line, Tone tone) {
    text_ = text;
    code_->setPlainText(toQt(text));
    verdict_->setText(line);
    setTone(*verdict_, tone);
    progress_->hide();
    copy_->setText(tr("&Copy"));
    copy_->setEnabled(!text.empty());
    save_->setEnabled(!text.empty());
  }

  std::shared_ptr<const Model> model_;
  Session session_;
  std::string text_;
  QLabel* verdict_ = wrappedLabel();
  QProgressBar* progress_ = new QProgressBar;
  QPlainTextEdit* code_ = new QPlainTextEdit;
  QPushButton* copy_ = nullptr;
  QPushButton* save_ = nullptr;
  std::stop_source stop_;
  LatestJob job_{[this](const QString& failure) { present({}, failure, Tone::Danger); }};
};

class TakeHome : public QObject {
 public:
  explicit TakeHome(const Shell& shell)
      : QObject(&shell.window), workspace_(shell.workspace), window_(shell.window), banner_(shell.banner) {
    QMenu& menu = shell.analyseMenu;
    menu.addSeparator();
    script_ = addCommand(menu, "show-script", tr("Show as a Python &script…"), {},
                         [this] { (new ScriptDialog(workspace_, window_))->open(); });
    saves_ = {
        addCommand(menu, "save-onnx", tr("Save a mixed-precision ONN&X model…"), {}, [this] { save(false); }),
        addCommand(menu, "save-onnx-emulated", tr("Save it emulated, for any runtime…"), {}, [this] { save(true); })};
    connect(&workspace_, &Workspace::opened, this, &TakeHome::offer);
    offer();
  }
  ~TakeHome() override { stop_.request_stop(); }

 private:
  void offer() {
    script_->setEnabled(workspace_.hasRunnableModel());
    for (QAction* action : saves_)
      action->setEnabled(workspace_.hasRunnableModel() && isOnnx(*workspace_.model()) && !isSaving_);
  }

  void save(bool emulates) {
    const Session& session = workspace_.session();
    const Path file = askWhereToSave(window_, stemOf(session) + "-mixed", "onnx");
    if (file.empty()) return;
    isSaving_ = true;
    offer();
    stop_ = {};
    banner_.say(Tone::Muted, tr("Saving %1, and running it again…").arg(nameOfFile(file)));
    banner_.offer(tr("Cancel"), [this] { stop_.request_stop(); });
    job_.start([this, model = workspace_.view().model(), session, file, emulates, stop = stop_.get_token()] {
      const SavedOnnx saved = saveMixedPrecision(model, session, file, emulates, stop);
      return [this, saved] {
        report(saved.agrees ? Tone::Success : Tone::Warning, toQt(saved.summary + " " + saved.verdict),
               toQt(join(saved.notes, "\n")));
      };
    });
  }

  void report(Tone tone, const QString& title, const QString& detail) {
    isSaving_ = false;
    offer();
    banner_.say(tone, title, detail);
  }

  Workspace& workspace_;
  QMainWindow& window_;
  Banner& banner_;
  QAction* script_;
  std::vector<QAction*> saves_;
  bool isSaving_ = false;
  std::stop_source stop_;
  LatestJob job_{[this](const QString& failure) {
    stop_.stop_requested() ? report(Tone::Muted, tr("Cancelled. Nothing was saved."), {})
                           : report(Tone::Danger, tr("Nothing was saved"), failure);
  }};
};

}  // namespace

void addTakeHome(const Shell& shell) { new TakeHome(shell); }

}  // namespace hookscope::ui
