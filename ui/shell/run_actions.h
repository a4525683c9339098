#pragma once

#include <QObject>

#include "ui/state/workspace.h"

class QAction;
class QMenu;
class QToolBar;

namespace hookscope::ui {

/// The commands that steer a run.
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
  void refresh();

  Workspace& workspace_;
  QAction* run_ = nullptr;
  QAction* pause_ = nullptr;
  QAction* cancel_ = nullptr;
  QAction* stepOut_ = nullptr;
  QAction* stepOver_ = nullptr;
  QAction* stepInto_ = nullptr;
  /// A job has a backward pass of its own, and cannot start again.
  QList<QAction*> needingEngine_;
};

}  // namespace hookscope::ui
