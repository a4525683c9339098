#pragma once

#include <QMainWindow>

#include "ui/state/workspace.h"

class QSettings;

namespace hookscope::ui {

class FileActions;
class Workbench;

/// Puts menus, toolbar, panels and status bar around a workspace, which must outlive it.
class MainWindow : public QMainWindow {
  Q_OBJECT

 public:
  /// Without `settings` nothing is remembered.
  MainWindow(Workspace& workspace, QSettings* settings);

  /// For a start without a file. Someone who has opened nothing yet is also told where to go from there.
  void openExample();

 protected:
  void closeEvent(QCloseEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;

 private:
  void fillEditMenu(QMenu& menu, QToolBar& toolbar);
  void fillViewMenu(QMenu& menu);
  void fillHelpMenu(QMenu& menu);

  Workspace& workspace_;
  QSettings* settings_;
  FileActions* files_ = nullptr;
  Workbench* workbench_ = nullptr;
};

}  // namespace hookscope::ui
