#include <QMainWindow>
#include <utility>

#include "core/session/fingerprint.h"
#include "core/session/session_file.h"
#include "ui/features/features.h"
#include "ui/state/disk_watch.h"
#include "ui/state/naming.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

class Reloading : public QObject {
 public:
  explicit Reloading(const Shell& shell) : QObject(&shell.window), workspace_(shell.workspace), banner_(shell.banner) {
    connect(&workspace_, &Workspace::opened, this, &Reloading::followOpening);
    // Reading it again may fail, or be cancelled.
    connect(
        &workspace_, &Workspace::activityChanged, this,
        [this] {
          if (workspace_.fileBeingOpened().empty()) isReloadingModel_ = false;
        },
        Qt::QueuedConnection);
    connect(&workspace_, &Workspace::modelChangedOnDisk, this, [this] {
      banner_.say(Tone::Warning, tr("%1 has changed on disk, and will be reloaded once it is whole.")
                                     .arg(nameOfFile(workspace_.session().model)));
      banner_.offer(tr("Reload now"), [this] { workspace_.reloadModel(); });
    });
    connect(&workspace_.document(), &SessionDocument::saved, this, &Reloading::watchSession);
  }

 private:
  void followOpening() {
    std::vector<Path> files;
    for (const auto& file : workspace_.model()->files) files.push_back(file->path());
    model_.watch(std::move(files));
    watchSession();

    const QString model = nameOfFile(workspace_.model()->path);
    if (std::exchange(isReloadingModel_, false)) {
      report(Tone::Muted, tr("%1 has changed on disk, and was read again.").arg(model));
    } else if (fingerprintsDiffer(workspace_.session().fingerprint, workspace_.fingerprint())) {
      report(Tone::Warning, tr("%1 has changed since this session was saved, so results may differ.").arg(model));
    }
    // A model that is read again leaves the session as it was, and that may have changed at the same time.
    if (workspace_.document().differsOnDisk()) QTimer::singleShot(0, this, &Reloading::followSession);
  }

  void watchSession() {
    const Path& file = workspace_.session().file;
    session_.watch(extensionOf(file) == ".toml" ? std::vector{file} : std::vector<Path>());
  }

  void report(Tone tone, const QString& what) {
    QStringList unmatched;
    for (const HookSpec& hook : workspace_.session().hooks) {
      if (const auto& error = workspace_.check().hooks.at(hook.id).error)
        unmatched << toQt(error->message()).prepend(toQt(hook.name) + ": ");
    }
    if (unmatched.isEmpty()) return banner_.say(tone, what);
    const QString kept = unmatched.size() == 1
                             ? tr(" 1 hook no longer fits: it is kept, and marked.")
                             : tr(" %1 hooks no longer fit: they are kept, and marked.").arg(unmatched.size());
    banner_.say(Tone::Warning, what + kept, unmatched.join('\n'));
  }

  void followModel() {
    if (!workspace_.fileBeingOpened().empty()) return;
    isReloadingModel_ = true;
    workspace_.reloadModel();
  }

  void followSession() {
    SessionDocument& document = workspace_.document();
    if (!document.differsOnDisk() || !workspace_.fileBeingOpened().empty()) return;
    if (!document.isModified()) return reloadSession();
    banner_.say(
        Tone::Warning,
        tr("%1 has changed on disk, and there are unsaved changes here.").arg(nameOfFile(document.session().file)));
    banner_.offer(tr("Drop mine and reload"), [this] { reloadSession(); });
  }

  void reloadSession() {
    const Path file = workspace_.session().file;
    Session session;
    if (const auto cause = errorOf([&] { session = openSession(file); })) {
      return banner_.say(Tone::Danger, tr("%1 has changed on disk, but cannot be read").arg(nameOfFile(file)),
                         cause->what());
    }
    if (session.model != workspace_.session().model) return workspace_.open(file, Workspace::Opening::ToMend);
    workspace_.document().reset(std::move(session));
    report(Tone::Muted, tr("%1 has changed on disk, and was read again.").arg(nameOfFile(file)));
  }

  Workspace& workspace_;
  Banner& banner_;
  bool isReloadingModel_ = false;
  DiskWatch model_{[this] { followModel(); }};
  DiskWatch session_{[this] { followSession(); }};
};

}  // namespace

void addReloading(const Shell& shell) { new Reloading(shell); }

}  // namespace hookscope::ui
