#pragma once

#include <QObject>

#include "ui/state/workspace.h"

class QAction;
class QComboBox;
class QMenu;
class QToolBar;

namespace hookscope::ui {

/// The commands that steer a run, and the choice of its precision.
class RunActions : public QObject {
  Q_OBJECT

 public:
  RunActions(Workspace& workspace, QMenu& menu, QToolBar& toolbar);

 signals:
  void backwardAskedFor();

 private:
  void addRunning(QMenu& menu, QToolBar& toolbar);
  void addStepping(QMenu& menu, QToolBar& toolbar);
  void addBackward(QMenu& menu, QToolBar& toolbar);
  void addPrecision(QToolBar& toolbar);
  void refresh();

  Workspace& workspace_;
  QAction* run_ = nullptr;
  QAction* pause_ = nullptr;
  QAction* cancel_ = nullptr;
  QAction* stepOut_ = nullptr;
  QList<QAction*> needingModel_;
  QComboBox* policy_ = nullptr;
  QComboBox* dtype_ = nullptr;
};

}  // namespace hookscope::ui
