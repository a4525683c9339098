#pragma once

#include <QObject>
#include <QStringList>

#include "ui/state/workspace.h"

class QAction;
class QMenu;
class QSettings;
class QToolBar;

namespace hookscope::ui {

class Banner;

/// Opening and saving as the user meets them: dialogs, prompts, recent files and what went wrong.
class FileActions : public QObject {
  Q_OBJECT

 public:
  /// Without `settings` nothing is remembered.
  FileActions(Workspace& workspace, Banner& banner, QSettings* settings, QWidget* window);

  void fill(QMenu& menu, QToolBar& toolbar);
  void browse();
  void openExample();
  void fillExamples(QMenu& menu);
  /// True if there are no unsaved changes, or the user has saved them or given them up.
  bool mayDiscard();
  QStringList recentFiles() const;

 private:
  bool save();
  bool saveAs();
  bool write(const Path& file);
  void remember(const Path& file);
  void fillRecent(QMenu& menu);
  void showRefusal(const Path& file, const Error& error, bool canBeMended);
  void refresh();

  Workspace& workspace_;
  Banner& banner_;
  QSettings* settings_;
  QWidget* window_;
  QList<QAction*> needingModel_;
};

}  // namespace hookscope::ui
