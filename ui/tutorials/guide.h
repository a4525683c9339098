#pragma once

#include <QWidget>
#include <memory>

#include "ui/tutorials/player.h"

class QLabel;
class QPushButton;

namespace hookscope::ui {

/// A window in which a learner goes through a tutorial: the whole of Hookscope, above the caption and its buttons.
/// It has a session of its own, so what is open elsewhere is not touched.
class Guide : public QWidget {
 public:
  explicit Guide(Tutorial tutorial);

 protected:
  void closeEvent(QCloseEvent* event) override;
  bool eventFilter(QObject* watched, QEvent* event) override;

 private:
  QWidget* makeBar();
  void goOn();
  /// Starts afresh, which also takes back what the learner has tried meanwhile.
  void replayTo(int step);
  /// False if the learner has edits, and would rather stay.
  bool closePlayer();
  void refresh();

  Tutorial tutorial_;
  std::unique_ptr<Player> player_;
  int step_ = 0;
  QLabel* position_;
  QLabel* caption_;
  QLabel* trouble_;
  QPushButton* restart_;
  QPushButton* back_;
  QPushButton* next_;
};

}  // namespace hookscope::ui
