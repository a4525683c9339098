#include "ui/tutorials/player.h"

#include <QApplication>
#include <QProgressBar>
#include <algorithm>

#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

constexpr int kTickMilliseconds = 20;
/// Panels follow a change after a short delay of their own, and the graph glides to its new layout.
constexpr int kQuietTicksBeforeMove = 8;
constexpr int kQuietTicksBeforeClaims = 14;
/// How long an idle window gets to show what a step claims.
constexpr int kQuietTicksOfPatience = 60;

/// The Error of `action`, placed at a line of the tutorial.
template <class Action>
void atLine(const FilePlace& place, const Action& action) {
  if (const auto cause = errorOf(action)) {
    // One that names another file keeps its own marked line.
    throw cause->place() ? Error(cause->what()).at(place) : Error(*cause).at(place);
  }
}

}  // namespace

Player::Player(const Tutorial& tutorial)
    : tutorial_(tutorial),
      saving_([this](const QString& cause) { stop(Error(cause.toStdString()).at(lastMove_->place)); }),
      stage_{workspace_, window_, scratch_.path().toStdString(), saving_},
      highlight_(new Highlight(window_)) {
  connect(&tick_, &QTimer::timeout, this, &Player::tick);
  connect(&dialogGuard_, &QTimer::timeout, this, &Player::refuseDialog);
  connect(&workspace_, &Workspace::openFailed, this, [this](const Path& /*file*/, const Error& cause) {
    if (isPlaying()) stop(Error(cause.what()).at(lastMove_->place));
  });
}

void Player::playTo(int step) {
  goal_ = step;
  failure_.reset();
  quietTicks_ = kQuietTicksBeforeMove;
  highlight_->setPointer({});
  tick_.start(kTickMilliseconds);
}

bool Player::isBusy() const {
  // Work on a thread of its own, such as a diagnosis, shows its progress.
  const QList<QProgressBar*> bars = window_.centralWidget()->findChildren<QProgressBar*>();
  return !workspace_.isSettled() || QThreadPool::globalInstance()->activeThreadCount() > 0 ||
         QApplication::activeModalWidget() != nullptr || std::ranges::any_of(bars, [](const QProgressBar* bar) {
           return bar->testAttribute(Qt::WA_WState_ExplicitShowHide) && !bar->isHidden();
         });
}

void Player::tick() {
  quietTicks_ = isBusy() ? 0 : quietTicks_ + 1;
  if (quietTicks_ < kQuietTicksBeforeMove) return;
  if (const auto cause = errorOf([this] { advance(); })) stop(*cause);
}

void Player::advance() {
  const std::vector<Move>& moves = tutorial_.steps[step_].moves;
  if (!lastMove_) {
    if (!scratch_.isValid()) fail("cannot make a scratch folder: {}", scratch_.errorString().toStdString());
    make(tutorial_.start);
  } else if (movesMade_ < moves.size()) {
    make(moves[movesMade_++]);
  } else if (step_ < goal_ || quietTicks_ >= kQuietTicksBeforeClaims) {
    finishStep();
  }
}

void Player::make(const Move& move) {
  lastMove_ = &move;
  quietTicks_ = 0;
  // The tutorial's own edits are nobody's work, so closing asks only about the learner's.
  const bool hasLearnersEdits = workspace_.document().isModified();
  dialogGuard_.start(0);
  const auto guarding = qScopeGuard([this] { dialogGuard_.stop(); });
  atLine(move.place, [&] {
    pointer_ = makeMove(stage_, move);
    refuseDialog();
    if (hasMetDialog_) fail("this opens a dialog, which a tutorial cannot answer");
  });
  if (!hasLearnersEdits) workspace_.document().history().setClean();
}

void Player::refuseDialog() {
  QWidget* dialog = QApplication::activeModalWidget();
  if (!dialog) return;
  hasMetDialog_ = true;
  dialog->close();
}

void Player::finishStep() {
  const TutorialStep& step = tutorial_.steps[step_];
  const bool isGoal = step_ == goal_;
  if (isGoal) {
    failure_ = errorOf([&] {
      for (const Claim& claim : step.claims) atLine(claim.place, [&] { checkClaim(stage_, claim); });
      Pointer pointer = step.highlights.empty() ? pointer_ : Pointer{.menus = pointer_.menus};
      for (const std::string& name : step.highlights) {
        atLine(step.highlightPlace, [&] { pointer.add(pointAtName(stage_, name)); });
      }
      highlight_->setPointer(pointer);
    });
    if (failure_ && quietTicks_ < kQuietTicksOfPatience) return;
  }
  ++step_;
  movesMade_ = 0;
  pointer_ = {};
  if (isGoal) arrive();
}

void Player::stop(Error cause) {
  failure_ = std::move(cause);
  isStuck_ = true;
  arrive();
}

void Player::arrive() {
  tick_.stop();
  emit arrived();
}

}  // namespace hookscope::ui
