#include "ui/tutorials/guide.h"

#include <QBoxLayout>
#include <QCloseEvent>
#include <QLabel>
#include <QPushButton>

#include "ui/tutorials/page.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

QPushButton* guideButton(const QString& text, const QString& name, const QKeySequence& keys) {
  auto* button = new QPushButton(text);
  button->setObjectName(name);
  button->setToolTip(keys.toString(QKeySequence::NativeText));
  // An action, since a button forgets its own keys when its text changes.
  QObject::connect(button->addAction(text, keys), &QAction::triggered, button, &QPushButton::click);
  return button;
}

}  // namespace

Guide::Guide(Tutorial tutorial)
    : tutorial_(std::move(tutorial)),
      position_(heading({})),
      caption_(wrappedLabel()),
      trouble_(wrappedLabel({}, Tone::Danger)),
      restart_(guideButton(tr("Restart"), "tutorial-restart", Qt::ALT | Qt::Key_Home)),
      back_(guideButton(tr("Back"), "tutorial-back", Qt::ALT | Qt::Key_Left)),
      next_(guideButton(tr("Next"), "tutorial-next", Qt::ALT | Qt::Key_Right)) {
  setObjectName("tutorial-window");
  setWindowTitle(tr("%1 – Hookscope tutorial").arg(toQt(tutorial_.title)));
  setWindowIcon(iconOf(Symbol::Logo));
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(0, 0, 0, 0);
  column->setSpacing(0);
  column->addWidget(makeBar());

  connect(restart_, &QPushButton::clicked, this, [this] { replayTo(0); });
  connect(back_, &QPushButton::clicked, this, [this] { replayTo(step_ - 1); });
  connect(next_, &QPushButton::clicked, this, &Guide::goOn);
  replayTo(0);
}

QWidget* Guide::makeBar() {
  position_->setObjectName("tutorial-position");
  caption_->setObjectName("tutorial-caption");
  trouble_->setObjectName("tutorial-trouble");
  position_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  caption_->setTextFormat(Qt::RichText);
  caption_->setAlignment(Qt::AlignTop);
  // Room for the usual caption, so that the panels and the buttons stay where they are from step to step.
  caption_->setMinimumHeight(3 * caption_->fontMetrics().lineSpacing());
  next_->setDefault(true);

  auto* texts = new QVBoxLayout;
  texts->setSpacing(2);
  for (QLabel* label : {position_, caption_, trouble_}) texts->addWidget(label);
  auto* bar = new QFrame;
  bar->setObjectName("tutorial-bar");
  bar->setStyleSheet("#tutorial-bar { background: palette(base); border-top: 2px solid palette(highlight); }");
  auto* row = new QHBoxLayout(bar);
  row->setContentsMargins(12, 6, 12, 4);
  row->addLayout(texts, 1);
  row->addSpacing(16);
  for (QPushButton* button : {restart_, back_, next_}) row->addWidget(button);
  return bar;
}

void Guide::goOn() {
  if (step_ + 1 == std::ssize(tutorial_.steps)) {
    close();
    return;
  }
  player_->playTo(++step_);
  refresh();
}

void Guide::replayTo(int step) {
  if (player_ && !closePlayer()) return;
  player_ = std::make_unique<Player>(tutorial_);
  MainWindow& window = player_->window();
  static_cast<QVBoxLayout*>(layout())->insertWidget(0, &window, 1);
  window.installEventFilter(this);
  window.show();
  connect(player_.get(), &Player::arrived, this, [this] {
    refresh();
    next_->setFocus();
  });
  step_ = step;
  player_->playTo(step_);
  refresh();
}

bool Guide::closePlayer() {
  MainWindow& window = player_->window();
  window.removeEventFilter(this);
  const bool isClosed = window.close();
  window.installEventFilter(this);
  return isClosed;
}

void Guide::refresh() {
  const int count = static_cast<int>(tutorial_.steps.size());
  const bool isPlaying = player_->isPlaying();
  // Captions say what to do, and a learner must not do it a second time.
  const bool isDone = !tutorial_.steps[step_].moves.empty() && !player_->failure();
  position_->setText(
      tr("%1 · step %2 of %3").arg(toQt(tutorial_.title), QString::number(step_ + 1), QString::number(count)) +
      (isPlaying ? tr(" · playing…") : (isDone ? tr(" · done for you") : QString())));
  caption_->setText(captionAsHtml((step_ == 0 ? tutorial_.about + " " : "") + tutorial_.steps[step_].caption));
  const std::optional<Error>& failure = player_->failure();
  showText(*trouble_, failure ? tr("This step did not go as written: %1. Back or Restart undoes your own changes.")
                                    .arg(toQt(failure->message()).simplified())
                              : QString());
  trouble_->setToolTip(failure ? plainTooltip(failure->what()) : QString());
  back_->setEnabled(step_ > 0);
  next_->setText(step_ + 1 == count ? tr("Finish") : tr("Next"));
  next_->setEnabled(!isPlaying && !player_->isStuck());
}

void Guide::closeEvent(QCloseEvent* event) { event->setAccepted(closePlayer()); }

bool Guide::eventFilter(QObject* /*watched*/, QEvent* event) {
  if (event->type() != QEvent::Close) return false;
  // File ▸ Quit closes the inner window, and means this one.
  event->ignore();
  QMetaObject::invokeMethod(this, &QWidget::close, Qt::QueuedConnection);
  return true;
}

}  // namespace hookscope::ui
