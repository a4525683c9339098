#include <QBoxLayout>
#include <QMainWindow>
#include <QMessageBox>
#include <QPushButton>
#include <QSettings>
#include <utility>

#include "core/session/bundle_file.h"
#include "core/session/session_file.h"
#include "ui/features/features.h"
#include "ui/shell/waiting.h"
#include "ui/state/naming.h"
#include "ui/state/unsaved_work.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/saving.h"

namespace hookscope::ui {
namespace {

/// The most that a crash can lose, but for the time that the disk takes.
constexpr int kKeepingMilliseconds = 250;

/// Keeps this window's unsaved changes on disk, and offers those of windows that never closed.
class Recovery : public QObject {
 public:
  explicit Recovery(const Shell& shell)
      : QObject(&shell.window),
        workspace_(shell.workspace),
        window_(shell.window),
        folder_(QFileInfo(shell.settings->fileName()).dir().filePath("unsaved")),
        own_(std::make_shared<RecoverySlot>(folder_)) {
    // A banner of its own, since opening a file clears the other.
    qobject_cast<QBoxLayout*>(shell.banner.parentWidget()->layout())->insertWidget(0, banner_);
    writer_.setMaxThreadCount(1);
    due_.setSingleShot(true);
    due_.setInterval(kKeepingMilliseconds);
    connect(&due_, &QTimer::timeout, this, &Recovery::keep);
    SessionDocument& document = workspace_.document();
    connect(&document, &SessionDocument::changed, this, &Recovery::keepSoon);
    connect(&document.history(), &QUndoStack::cleanChanged, this,
            [this](bool isClean) { isClean ? forget() : keepSoon(); });
    connect(&document, &SessionDocument::discarded, this, &Recovery::forget);
    // Queued, so that the edit comes after all that an opening sets off.
    connect(&workspace_, &Workspace::opened, this, &Recovery::finishRestoring, Qt::QueuedConnection);
    offerNext();
  }

 private:
  void keepSoon() {
    if (!due_.isActive()) due_.start();
  }

  void keep() {
    if (!workspace_.document().isModified()) return;
    // Work that was restored stays where it was until it is safe in its new place.
    writer_.start([this, own = own_, session = workspace_.sessionToSave(), old = std::exchange(restored_, nullptr)] {
      if (const auto cause = errorOf([&] { own->write(UnsavedWork::of(session)); })) {
        QMetaObject::invokeMethod(this, [this, cause] { warn(*cause); }, Qt::QueuedConnection);
      } else if (old) {
        old->clear();
      }
    });
  }

  void forget() {
    due_.stop();
    writer_.start([own = own_, old = std::exchange(restored_, nullptr)] {
      own->clear();
      if (old) old->clear();
    });
  }

  void warn(const Error& cause) {
    if (offered_ || std::exchange(hasWarned_, true)) return;
    banner_->say(Tone::Warning, tr("Unsaved changes would not survive a crash"), cause.what());
  }

  QString nameOfWork() const { return work_.origin.empty() ? tr("the hooks of a job") : nameOfFile(work_.origin); }

  void offerNext() {
    offered_ = RecoverySlot::takeAbandoned(folder_);
    const std::optional<UnsavedWork> work = offered_ ? offered_->read() : std::nullopt;
    if (!work && RecoverySlot::holdsNewerWork(folder_)) {
      return banner_->say(Tone::Warning, tr("A newer Hookscope left unsaved changes. Start that one to get them back."),
                          folder_.path());
    }
    if (!work) return banner_->hide();
    work_ = *work;
    offer(Tone::Warning, tr("Hookscope ended with unsaved changes to %1, from %2.")
                             .arg(nameOfWork(), work_.time.toString("d MMMM, HH:mm")));
  }

  void offer(Tone tone, const QString& title, const QString& detail = {}) {
    banner_->say(tone, title, detail);
    banner_->offer(tr("Recover…"), [this] { ask(); });
  }

  void ask() {
    QMessageBox box(QMessageBox::Question, "Hookscope", tr("Restore the unsaved changes to %1?").arg(nameOfWork()),
                    QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, &window_);
    box.setTextFormat(Qt::PlainText);
    box.setDetailedText(toQt(work_.text));
    box.button(QMessageBox::Save)->setText(tr("&Save as…"));
    if (!work_.origin.empty()) {
      QPushButton* restores = box.addButton(QMessageBox::Open);
      restores->setText(tr("&Restore"));
      box.setDefaultButton(restores);
    }
    const int answer = box.exec();
    if (answer == QMessageBox::Open) restore();
    if (answer == QMessageBox::Discard || (answer == QMessageBox::Save && saveAside())) {
      offered_->clear();
      offerNext();
    }
  }

  void restore() {
    const bool isThere = QFileInfo::exists(toQt(work_.origin.string()));
    awaited_ = isThere || work_.model.empty() ? work_.origin : work_.model;
    if (work_.model.empty()) return workspace_.open(awaited_, Workspace::Opening::ToMend);
    workspace_.openOn(awaited_, work_.model);
  }

  void finishRestoring() {
    const Session& opened = workspace_.session();
    const Path awaited = std::exchange(awaited_, {});
    if (!offered_ || awaited.empty() || awaited != fileOf(opened)) return;
    const auto cause = errorOf([&] {
      workspace_.document().edit(tr("Restore unsaved changes"),
                                 [this](Session& session) { session = work_.sessionOver(session); });
    });
    if (cause) return offer(Tone::Danger, tr("The changes could not be restored"), cause->what());
    restored_ = std::move(offered_);
    workspace_.document().isModified() ? keep() : forget();
    offerNext();
  }

  bool saveAside() {
    const Path file = askWhereToSave(window_, "recovered", "toml");
    if (file.empty()) return false;
    const auto cause = errorOf([&] {
      waitFor(tr("Saving the changes…"), [&] {
        const bool isBundle = extensionOf(work_.origin) == kBundleExtension;
        saveSession(work_.sessionOver(isBundle ? openBundle(work_.origin) : Session()), file);
      });
    });
    if (cause) offer(Tone::Danger, tr("The changes could not be saved"), cause->what());
    return !cause;
  }

  Workspace& workspace_;
  QMainWindow& window_;
  Banner* banner_ = new Banner("recovery-banner");
  QDir folder_;
  std::shared_ptr<RecoverySlot> own_;
  std::shared_ptr<RecoverySlot> offered_;
  std::shared_ptr<RecoverySlot> restored_;
  UnsavedWork work_;
  Path awaited_;
  bool hasWarned_ = false;
  QTimer due_;
  QThreadPool writer_;
};

}  // namespace

void addRecovery(const Shell& shell) {
  if (shell.settings) new Recovery(shell);
}

}  // namespace hookscope::ui
