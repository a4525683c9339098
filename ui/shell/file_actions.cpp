#include "ui/shell/file_actions.h"

#include <QFileDialog>
#include <QMessageBox>
#include <QSettings>
#include <QToolBar>

#include "core/formats/load_model.h"
#include "core/live/sources.h"
#include "core/session/bundle_file.h"
#include "ui/shell/actions.h"
#include "ui/shell/launch.h"
#include "ui/shell/model_locating.h"
#include "ui/shell/waiting.h"
#include "ui/state/naming.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

constexpr int kMostRecent = 10;
constexpr const char* kRecentKey = "recentFiles";

/// A job's hooks may be saved in a session, but it is the job that is open.
Path openFileOf(Workspace& workspace) {
  return workspace.view().isJob() ? workspace.model()->path : fileOf(workspace.session());
}
bool isBundled(const Path& file) {
  std::error_code ignored;
  bool isWithin = false;
  errorOf([&] {
    const Path inside =
        weakly_canonical(file, ignored).lexically_relative(weakly_canonical(bundledFile("examples"), ignored));
    isWithin = !inside.empty() && *inside.begin() != "..";
  });
  return isWithin;
}

int ask(QWidget* window, const QString& question, QMessageBox::StandardButtons buttons,
        QMessageBox::StandardButton usual = QMessageBox::NoButton) {
  QMessageBox box(QMessageBox::Question, "Hookscope", question, buttons, window);
  box.setTextFormat(Qt::PlainText);
  box.setDefaultButton(usual);
  return box.exec();
}

}  // namespace

FileActions::FileActions(Workspace& workspace, Banner& banner, QSettings* settings, QWidget* window)
    : QObject(window), workspace_(workspace), banner_(banner), settings_(settings), window_(window) {
  workspace_.setDiscardPrompt([this] { return mayDiscard(); });
  connect(&workspace_, &Workspace::openFailed, this, &FileActions::showRefusal);
  connect(&workspace_, &Workspace::modelNotFound, this, [this](const Path& file, const Path& model) {
    banner_.say(Tone::Warning, tr("The model of %1 is not where it was").arg(nameOfFile(file)),
                toQt(model.string()) + tr(": no such file"));
    offerToLocateModel(banner_, workspace_, file, model);
  });
  connect(&workspace_, &Workspace::opened, this, [this] {
    banner_.hide();
    // A socket is gone with its job.
    const Path file = openFileOf(workspace_);
    if (!workspace_.view().isJob() || extensionOf(file) == live::kRecordingExtension) remember(file);
    refresh();
  });
  connect(&workspace_.document(), &SessionDocument::saved, this, &FileActions::refresh);
  connect(&workspace_.document().history(), &QUndoStack::cleanChanged, this, &FileActions::refresh);
}

void FileActions::fill(QMenu& menu, QToolBar& toolbar) {
  QAction* open = addCommand(menu, "open", tr("&Open…"), QKeySequence::Open, [this] { browse(); });
  addCommand(menu, "open-folder", tr("Open a model's &folder…"), {}, [this] {
    const QString folder = QFileDialog::getExistingDirectory(window_, tr("Open the folder of a saved model"));
    if (!folder.isEmpty()) workspace_.open(folder.toStdString());
  });
  QMenu* recent = menu.addMenu(tr("Open &recent"));
  recent->setObjectName("recent");
  connect(recent, &QMenu::aboutToShow, this, [this, recent] { fillRecent(*recent); });
  menu.addSeparator();
  menu.addSeparator()->setObjectName("sources-end");
  needingModel_ << addCommand(menu, "reopen", tr("Reopen from &disk"), Qt::CTRL | Qt::SHIFT | Qt::Key_O,
                              [this] { workspace_.open(openFileOf(workspace_)); });
  needingModel_ << addCommand(menu, "reload", tr("Re&load the model"), {}, [this] { workspace_.reloadModel(); });
  menu.addSeparator();
  QAction* saveAction = addCommand(menu, "save", tr("&Save"), QKeySequence::Save, [this] { save(); });
  needingModel_ << saveAction
                << addCommand(menu, "save-as", tr("Save &as…"), Qt::CTRL | Qt::SHIFT | Qt::Key_S, [this] { saveAs(); });
  menu.addSeparator()->setObjectName("saves-end");
  addCommand(menu, "quit", tr("&Quit"), Qt::CTRL | Qt::Key_Q, [this] { window_->close(); });

  open->setIcon(iconOf(Symbol::Open));
  saveAction->setIcon(iconOf(Symbol::Save));
  saveAction->setPriority(QAction::LowPriority);
  toolbar.addActions({open, saveAction});
  refresh();
}

void FileActions::refresh() {
  const bool isOpen = workspace_.model() != nullptr;
  for (QAction* action : std::as_const(needingModel_)) action->setEnabled(isOpen);
  const QString name = nameOfFile(openFileOf(workspace_)).replace("[*]", "[*][*]");
  window_->setWindowTitle(isOpen ? name + "[*] – Hookscope" : "Hookscope");
  window_->setWindowModified(workspace_.document().isModified());
}

void FileActions::browse() {
  QString patterns = "*.toml *" + toQt(kBundleExtension) + " *" + toQt(live::kRecordingExtension);
  for (const std::string& extension : modelExtensions()) patterns += " *" + toQt(extension);
  const QStringList recent = recentFiles();
  const QString file = QFileDialog::getOpenFileName(
      window_, tr("Open a model, a session, a bundle or a recording"), QFileInfo(recent.value(0)).path(),
      tr("Models, sessions, bundles and recordings (%1);;All files (*)").arg(patterns));
  if (!file.isEmpty()) workspace_.open(file.toStdString());
}

void FileActions::openExample() {
  if (const auto cause = errorOf([this] { workspace_.open(bundledExample()); })) {
    banner_.say(Tone::Danger, tr("Could not open the example"), cause->what());
  }
}

void FileActions::fillExamples(QMenu& menu) {
  errorOf([&] {
    const QDir folder(toQt(bundledExample().parent_path().string()));
    for (const QFileInfo& file : folder.entryInfoList({"*.hooks.toml"}, QDir::Files, QDir::Name)) {
      menu.addAction(plainCaption(file.baseName()), this,
                     [this, file] { workspace_.open(file.filePath().toStdString()); });
    }
  });
  menu.setEnabled(!menu.isEmpty());
}

void FileActions::showRefusal(const Path& file, const Error& error, bool canBeMended) {
  banner_.say(Tone::Danger, tr("Could not open %1").arg(nameOfFile(file)), error.what());
  if (canBeMended)
    banner_.offer(tr("Open it to mend"), [this, file] { workspace_.open(file, Workspace::Opening::ToMend); });
}

bool FileActions::mayDiscard() {
  if (!workspace_.document().isModified()) return true;
  const int answer =
      ask(window_, tr("Save the changes to the session on %1?").arg(nameOfFile(workspace_.model()->path)),
          QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel);
  if (answer == QMessageBox::Discard) emit workspace_.document().discarded();
  return answer == QMessageBox::Discard || (answer == QMessageBox::Save && save());
}

bool FileActions::save() {
  const Path file = workspace_.session().file;
  if (extensionOf(file) != ".toml" || isBundled(file)) return saveAs();
  if (!workspace_.document().differsOnDisk()) return write(file);
  const int answer = ask(window_,
                         tr("%1 was changed by another program. Replace those changes with yours?\n\n"
                            "If not, you can save yours under another name.")
                             .arg(nameOfFile(file)),
                         QMessageBox::Yes | QMessageBox::No | QMessageBox::Cancel, QMessageBox::No);
  return answer == QMessageBox::Yes ? write(file) : answer == QMessageBox::No && saveAs();
}

bool FileActions::saveAs() {
  const Session& session = workspace_.session();
  Path proposed = fileOf(session);
  if (extensionOf(proposed) != ".toml") proposed.replace_extension(".hooks.toml");
  if (session.file.empty() && session.model.empty())
    proposed = QDir::current().filePath("job.hooks.toml").toStdString();
  if (isBundled(proposed)) proposed = QDir::homePath().toStdString() / proposed.filename();

  QFileDialog dialog(window_, tr("Save the session"), toQt(proposed.string()), tr("Sessions (*.toml)"));
  dialog.setAcceptMode(QFileDialog::AcceptSave);
  if (dialog.exec() != QDialog::Accepted) return false;
  QString file = dialog.selectedFiles().first();
  if (!file.endsWith(".toml", Qt::CaseInsensitive)) {
    file += file.endsWith(".hooks") ? ".toml" : ".hooks.toml";
    // The dialog asked only about the name that was typed.
    if (QFileInfo::exists(file) &&
        ask(window_, tr("Replace %1?").arg(file), QMessageBox::Yes | QMessageBox::No) != QMessageBox::Yes) {
      return false;
    }
  }
  return write(file.toStdString());
}

bool FileActions::write(const Path& file) {
  const QString refusal = tr("Could not save");
  const Session shown = workspace_.sessionToSave();
  workspace_.document().annotate(shown.view, shown.fingerprint);
  const auto cause = errorOf([&] {
    copyBundledFiles(shown, file);
    workspace_.document().saveAs(file);
  });
  if (cause) {
    banner_.say(Tone::Danger, refusal + " " + nameOfFile(file), cause->what());
    return false;
  }
  if (banner_.text().startsWith(refusal) || banner_.text().startsWith(nameOfFile(file))) banner_.hide();
  remember(file);
  return true;
}

QStringList FileActions::recentFiles() const {
  return settings_ ? settings_->value(kRecentKey).toStringList() : QStringList();
}

void FileActions::remember(const Path& file) {
  if (!settings_ || isBundled(file)) return;
  QStringList files = recentFiles();
  files.prepend(QFileInfo(toQt(file.string())).absoluteFilePath());
  files.removeDuplicates();
  settings_->setValue(kRecentKey, files.mid(0, kMostRecent));
}

void FileActions::fillRecent(QMenu& menu) {
  menu.clear();
  for (const QString& file : recentFiles()) {
    menu.addAction(plainCaption(file), this, [this, file] { workspace_.open(file.toStdString()); });
  }
  if (menu.isEmpty()) {
    menu.addAction(tr("None yet"))->setEnabled(false);
    return;
  }
  menu.addSeparator();
  menu.addAction(tr("Clear the list"), this, [this] { settings_->remove(kRecentKey); });
}

}  // namespace hookscope::ui
