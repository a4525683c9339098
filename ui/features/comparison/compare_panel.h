#pragma once

#include <QWidget>

#include "ui/features/comparison/comparer.h"

class QComboBox;
class QLabel;
class QProgressBar;
class QToolButton;

namespace hookscope::ui {

class Banner;
class PairView;

/// Picks the other run, tells the first divergence, and shows the selected tensor in both runs.
class ComparePanel : public QWidget {
  Q_OBJECT

 public:
  ComparePanel(Comparer& comparer, Workspace& workspace, Banner& banner);

 signals:
  void shown();

 protected:
  bool event(QEvent* event) override;

 private:
  void pick(int item);
  void showChoice();
  void showState();
  void showSelection();
  void patch();

  Comparer& comparer_;
  Workspace& workspace_;
  Banner& banner_;
  QComboBox* others_;
  QProgressBar* progress_;
  QToolButton* cancel_;
  QToolButton* showFirst_;
  QToolButton* patch_;
  QLabel* summary_;
  QLabel* notes_;
  PairView* pair_;
};

}  // namespace hookscope::ui
