#include <QFileDialog>
#include <QMainWindow>
#include <QPointer>

#include "core/live/snapshot.h"
#include "ui/features/features.h"
#include "ui/shell/actions.h"
#include "ui/state/naming.h"
#include "ui/tutorials/guide.h"
#include "ui/tutorials/recording_bar.h"
#include "ui/widgets/banner.h"

namespace hookscope::ui {
namespace {

class TutorialMenu : public QObject {
 public:
  explicit TutorialMenu(const Shell& shell) : QObject(&shell.window), shell_(shell) {
    QMenu& menu = *shell.helpMenu.addMenu(tr("&Tutorials"));
    // An installation without them still plays and records others.
    errorOf([&] {
      for (const Path& file : bundledTutorials()) {
        addCommand(menu, "tutorial-" + toQt(file.stem().string()), plainCaption(toQt(readTutorial(file).title)), {},
                   [this, file] { play(file); });
      }
    });
    menu.addSeparator();
    addCommand(menu, "play-tutorial", tr("&Play a tutorial from a file…"), {}, [this] { browse(); });
    record_ = addCommand(menu, "record-tutorial", tr("&Record a tutorial"), {}, [this] { record(); });
    connect(&shell.workspace, &Workspace::opened, this, &TutorialMenu::refresh);
    refresh();
  }

  ~TutorialMenu() override {
    for (const QPointer<Guide>& guide : std::as_const(guides_)) delete guide;
  }

 private:
  void browse() {
    const QString file =
        QFileDialog::getOpenFileName(&shell_.window, tr("Play a tutorial"), {}, tr("Tutorials (*.toml)"));
    if (!file.isEmpty()) play(file.toStdString());
  }

  void play(const Path& file) {
    const auto cause = errorOf([&] {
      auto* guide = new Guide(readTutorial(file));
      guide->setAttribute(Qt::WA_DeleteOnClose);
      guide->resize(shell_.window.window()->size());
      guide->setWindowState(shell_.window.window()->windowState());
      guide->show();
      guides_ << guide;
    });
    if (cause) shell_.banner.say(Tone::Danger, tr("Could not play %1").arg(nameOfFile(file)), cause->what());
  }

  void record() {
    if (const auto& job = shell_.workspace.view().job(); job && job->isLive()) {
      return shell_.banner.say(Tone::Warning, tr("A tutorial cannot replay a running job. Open its recording first."));
    }
    bar_ = new RecordingBar(shell_.workspace, shell_.window);
    // Queued, since the bar may be going down with the window.
    connect(bar_, &QObject::destroyed, this, &TutorialMenu::refresh, Qt::QueuedConnection);
    connect(bar_, &RecordingBar::saved, this, [this](const Path& file) {
      shell_.banner.say(Tone::Success, tr("Saved the tutorial as %1").arg(toQt(file.string())));
      shell_.banner.offer(tr("Play it"), [this, file] { play(file); });
    });
    refresh();
  }

  void refresh() { record_->setEnabled(shell_.workspace.model() && !bar_); }

  Shell shell_;
  QAction* record_ = nullptr;
  QPointer<RecordingBar> bar_;
  QList<QPointer<Guide>> guides_;
};

}  // namespace

void addTutorials(const Shell& shell) { new TutorialMenu(shell); }

}  // namespace hookscope::ui
