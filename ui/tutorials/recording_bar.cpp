#include "ui/tutorials/recording_bar.h"

#include <QBoxLayout>
#include <QEvent>
#include <QLineEdit>
#include <QMainWindow>
#include <QMessageBox>
#include <QPushButton>
#include <QStatusBar>

#include "core/base/text.h"
#include "core/session/session_file.h"
#include "ui/shell/waiting.h"
#include "ui/state/naming.h"
#include "ui/tutorials/reach.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"
#include "ui/widgets/saving.h"

namespace hookscope::ui {

RecordingBar::RecordingBar(Workspace& workspace, QMainWindow& window)
    : window_(window),
      start_(workspace.session()),
      recording_(workspace.view().isJob() ? absolute(workspace.model()->path) : Path()),
      title_(searchField(tr("Title"), "recording-title")),
      caption_(searchField(tr("Caption: what you just did, and why"), "recording-caption")),
      claim_(searchField(tr("Text that must be on show"), "recording-claim")),
      status_(wrappedLabel()) {
  setObjectName("recording-bar");
  setMovable(false);
  addWidget(makeFields());
  window_.addToolBar(Qt::BottomToolBarArea, this);
  window_.installEventFilter(this);

  recorder_ = new MoveRecorder(workspace, window_, this);
  connect(recorder_, &MoveRecorder::moved, this, &RecordingBar::showProgress);
  connect(recorder_, &MoveRecorder::skipped, this,
          [this](const QString& what) { warn(tr("Left out, since a tutorial cannot do it: %1").arg(what)); });
  connect(recorder_, &MoveRecorder::pointedAt, this, [this](const QString& control) {
    if (control.isEmpty()) return warn(tr("That cannot be highlighted."));
    highlights_.push_back(control.toStdString());
    showProgress();
  });
  showProgress();
}

QWidget* RecordingBar::makeFields() {
  auto* row = new QHBoxLayout;
  row->addWidget(title_, 1);
  row->addWidget(caption_, 4);
  row->addWidget(claim_, 2);
  const auto add = [&](const QString& text, const QString& name, const QString& tooltip, const auto& slot) {
    auto* button = new QPushButton(text);
    button->setObjectName(name);
    button->setToolTip(tooltip);
    connect(button, &QPushButton::clicked, this, slot);
    row->addWidget(button);
  };
  add(tr("Highlight"), "recording-highlight", tr("Ring another control than the last one used"), [this] {
    recorder_->awaitPointing();
    status_->setText(tr("Click the control or panel to highlight."));
  });
  add(tr("Add step"), "recording-add", tr("End this step (Enter)"), [this] { addStep(); });
  add(tr("Save…"), "recording-save", tr("Save the tutorial, with the session that it starts from"), [this] { save(); });
  add(tr("Discard"), "recording-discard", tr("Stop recording"), [this] {
    if (mayDiscard()) deleteLater();
  });
  claim_->setToolTip(tr("Optional. The tutorial fails if the window does not show this after the step."));
  status_->setObjectName("recording-status");
  for (QLineEdit* field : {caption_, claim_}) connect(field, &QLineEdit::returnPressed, this, &RecordingBar::addStep);

  auto* fields = new QWidget;
  auto* column = new QVBoxLayout(fields);
  column->setContentsMargins(4, 2, 4, 2);
  column->setSpacing(3);
  column->addWidget(status_);
  column->addLayout(row);
  return fields;
}

void RecordingBar::showProgress() {
  QString text =
      tr("Recording step %1: %2 so far. Use the window, then write the caption and add the step.")
          .arg(QString::number(tutorial_.steps.size() + 1), formatCount(std::ssize(recorder_->moves()), "move"));
  if (!highlights_.empty()) text += tr(" It highlights %1.").arg(toQt(join(highlights_, ", ")));
  status_->setText(text);
  setTone(*status_, Tone::Normal);
}

void RecordingBar::warn(const QString& text) {
  status_->setText(text);
  setTone(*status_, Tone::Danger);
}

void RecordingBar::addStep() {
  TutorialStep step{.caption = caption_->text().trimmed().toStdString()};
  if (step.caption.empty()) return warn(tr("Write a caption for this step first."));
  if (const QString claim = claim_->text().simplified(); !claim.isEmpty()) {
    const QString shown = textOnShow(*window_.centralWidget()) + " " + textOnShow(*window_.statusBar());
    if (!shown.contains(claim)) return warn(tr("The window does not show “%1”.").arg(claim));
    step.claims.push_back({.text = claim.toStdString()});
  }
  step.moves = recorder_->takeMoves();
  step.highlights = std::exchange(highlights_, {});
  tutorial_.steps.push_back(std::move(step));
  caption_->clear();
  claim_->clear();
  showProgress();
}

void RecordingBar::save() {
  if (!caption_->text().trimmed().isEmpty() || tutorial_.steps.empty()) {
    const size_t before = tutorial_.steps.size();
    addStep();
    if (tutorial_.steps.size() == before) return;
  }
  const Path file = askWhereToSave(window_, "tutorial", "toml");
  if (file.empty()) return;
  if (const auto cause = errorOf([&] { write(file); })) return warn(tr("Not saved: %1").arg(describe(*cause)));
  emit saved(file);
  deleteLater();
}

void RecordingBar::write(const Path& file) {
  Path start = recording_;
  if (start.empty()) {
    // The dialog asked only about the tutorial's own name, so no session is replaced.
    start = unusedSessionFile(file.parent_path(), file.stem().string() + "-start");
    copyBundledFiles(start_, start);
    saveSession(start_, start);
  }
  const QString title = title_->text().trimmed();
  tutorial_.file = file;
  tutorial_.title = title.isEmpty() ? file.stem().string() : title.toStdString();
  tutorial_.start.target = weakly_canonical(start).string();
  writeFileAtomically(file, formatTutorial(tutorial_));
}

bool RecordingBar::mayDiscard() {
  return tutorial_.steps.empty() ||
         QMessageBox::question(&window_, "Hookscope", tr("Discard the tutorial that you are recording?"),
                               QMessageBox::Discard | QMessageBox::Cancel) == QMessageBox::Discard;
}

bool RecordingBar::eventFilter(QObject* /*watched*/, QEvent* event) {
  if (event->type() != QEvent::Close || mayDiscard()) return false;
  event->ignore();
  return true;
}

}  // namespace hookscope::ui
