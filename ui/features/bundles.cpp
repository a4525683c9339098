#include <QEvent>
#include <QMainWindow>
#include <QMessageBox>
#include <QPushButton>
#include <stop_token>
#include <utility>

#include "core/base/threads.h"
#include "core/engine/engine.h"
#include "core/handover/bundle/bundle.h"
#include "ui/features/features.h"
#include "ui/shell/actions.h"
#include "ui/shell/model_locating.h"
#include "ui/state/naming.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/form.h"
#include "ui/widgets/saving.h"

namespace hookscope::ui {
namespace {

class Stopper : public RunObserver {
 public:
  explicit Stopper(std::stop_token stop) : stop_(std::move(stop)) {}
  void check() const {
    if (stop_.stop_requested()) fail("cancelled");
  }
  void computed(const OpComputed& /*op*/) override { check(); }

 private:
  std::stop_token stop_;
};

class Bundles : public QObject {
 public:
  explicit Bundles(const Shell& shell) : QObject(&shell.window), shell_(shell), workspace_(shell.workspace) {
    save_ = addCommand(shell.fileMenu, "save-bundle", tr("Save as a &bundle…"), {}, [this] { save(); });
    shell.fileMenu.insertAction(shell.savesEnd, save_);
    save_->setEnabled(false);
    connect(&workspace_, &Workspace::opened, this, &Bundles::followOpening);
    shell.window.installEventFilter(this);
  }
  ~Bundles() override { stop_.request_stop(); }

 protected:
  /// Closing would cancel a save that the user has asked for, so it waits.
  bool eventFilter(QObject* /*window*/, QEvent* event) override {
    if (event->type() != QEvent::Close || !isSaving_) return false;
    closesAfterSaving_ = true;
    showSaving(tr("The window will close once the bundle is saved…"));
    event->ignore();
    return true;
  }

 private:
  void setSaving(bool isSaving) {
    isSaving_ = isSaving;
    save_->setEnabled(!isSaving && workspace_.hasRunnableModel());
  }

  void showSaving(const QString& text) {
    shell_.banner.say(Tone::Muted, text);
    shell_.banner.offer(tr("Cancel"), [this] { stop_.request_stop(); });
  }

  void followOpening() {
    setSaving(isSaving_);
    if (workspace_.hasRunnableModel() || workspace_.view().isJob()) return;
    const FailureEvent* failure = workspace_.view().trace()->failure();
    shell_.banner.say(Tone::Muted,
                      tr("This bundle was saved without its model, %1. You see the run that is stored in it.")
                          .arg(nameOfFile(workspace_.session().model)),
                      failure ? tr("That run failed: %1").arg(describe(failure->error)) : QString());
    offerToLocateModel(shell_.banner, workspace_, workspace_.session().file, workspace_.session().model);
  }

  std::optional<bool> askForModel() {
    size_t bytes = 0;
    for (const auto& file : workspace_.model()->files) bytes += file->bytes().size;
    QMessageBox box(QMessageBox::Question, "Hookscope",
                    tr("Put the model (%1) into the bundle too?").arg(formatBytes(bytes)),
                    QMessageBox::Yes | QMessageBox::No | QMessageBox::Cancel, &shell_.window);
    box.setInformativeText(tr("Without it the bundle still shows its plots and captures, but cannot be run again."));
    box.button(QMessageBox::Yes)->setText(tr("&With the model"));
    box.button(QMessageBox::No)->setText(tr("With&out it"));
    const int answer = box.exec();
    return answer == QMessageBox::Cancel ? std::nullopt : std::optional(answer == QMessageBox::Yes);
  }

  void save() {
    const std::optional<bool> withModel = askForModel();
    if (!withModel) return;
    const QString name = toQt(fileOf(workspace_.session()).stem().string());
    const Path file = askWhereToSave(shell_.window, name.endsWith(".hooks") ? name.chopped(6) : name, "hookscope");
    if (!file.empty() && workspace_.hasRunnableModel()) write(file, *withModel);
  }

  void write(const Path& file, bool withModel) {
    stop_ = {};
    closesAfterSaving_ = false;
    setSaving(true);
    const QString name = nameOfFile(file);
    showSaving(tr("Saving %1…").arg(name));
    const Trace& shown = *workspace_.view().trace();
    // Of a run with several steps the window keeps only a summary, so that is run again.
    const bool isCurrent = workspace_.showsCurrentRun() && shown.steps().empty() && (shown.result() || shown.failure());
    job_.start([this, file, name, withModel, model = workspace_.view().model(), session = workspace_.sessionToSave(),
                runnable = workspace_.check().runnable, stop = stop_.get_token(),
                ended = isCurrent ? std::make_shared<const Trace>(shown) : nullptr] {
      adoptThreadCount();
      Stopper stopper(stop);
      const Trace trace = ended ? *ended : Engine(model).run(runnable, {.watch = true, .observer = &stopper});
      stopper.check();
      QStringList packed;
      for (const std::string& each : saveBundle(*model, session, trace, file, {withModel, [&] { stopper.check(); }})) {
        packed << toQt(each);
      }
      return [this, name, packed, size = file_size(file)] {
        shell_.banner.say(Tone::Success, tr("Saved %1 (%2)").arg(name, formatBytes(size)),
                          tr("It holds the run, and %1").arg(packed.join(", ")));
        setSaving(false);
        if (closesAfterSaving_) shell_.window.close();
      };
    });
  }

  Shell shell_;
  Workspace& workspace_;
  QAction* save_;

  bool isSaving_ = false;
  bool closesAfterSaving_ = false;
  std::stop_source stop_;
  LatestJob job_{[this](const QString& failure) {
    setSaving(false);
    if (stop_.stop_requested()) return shell_.banner.hide();
    shell_.banner.say(Tone::Danger, tr("The bundle was not saved"), failure);
  }};
};

}  // namespace

void addBundles(const Shell& shell) { new Bundles(shell); }

}  // namespace hookscope::ui
