#pragma once

#include <QTemporaryDir>
#include <QTimer>
#include <optional>

#include "ui/shell/main_window.h"
#include "ui/tutorials/moves.h"

namespace hookscope::ui {

/// Plays a tutorial forwards, in a window and a workspace of its own. No call waits.
class Player : public QObject {
  Q_OBJECT

 public:
  /// `tutorial` must outlive it. The caller shows the window.
  explicit Player(const Tutorial& tutorial);

  MainWindow& window() { return window_; }
  /// Plays the steps up to this one, which lies ahead, and ends in arrived().
  void playTo(int step);
  bool isPlaying() const { return tick_.isActive(); }
  /// What went wrong on the way to the step on show, with its line in the tutorial.
  const std::optional<Error>& failure() const { return failure_; }
  /// A move could not be made, so the later steps cannot be played.
  bool isStuck() const { return isStuck_; }

 signals:
  void arrived();

 private:
  bool isBusy() const;
  void tick();
  void advance();
  void make(const Move& move);
  void refuseDialog();
  void finishStep();
  void stop(Error cause);
  void arrive();

  const Tutorial& tutorial_;
  QTemporaryDir scratch_;
  Workspace workspace_;
  MainWindow window_{workspace_, nullptr};
  LatestJob saving_;
  Stage stage_;
  Highlight* highlight_;
  QTimer tick_;
  QTimer dialogGuard_;

  int goal_ = 0;
  int step_ = 0;
  size_t movesMade_ = 0;
  /// Null until the tutorial's file has been opened.
  const Move* lastMove_ = nullptr;
  Pointer pointer_;
  int quietTicks_ = 0;
  bool hasMetDialog_ = false;
  bool isStuck_ = false;
  std::optional<Error> failure_;
};

}  // namespace hookscope::ui
