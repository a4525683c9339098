#pragma once

#include <QSplitter>

#include "ui/state/workspace.h"

class QMenu;
class QSettings;
class QTabWidget;

namespace hookscope::ui {

/// Every panel in its place: three columns, with tabs where panels share one.
class Workbench : public QSplitter {
  Q_OBJECT

 public:
  /// Each panel that is in a tab gets an item in `viewMenu`.
  Workbench(Workspace& workspace, QMenu& viewMenu);

  /// Brings the panel with this object name to the front.
  void raisePanel(const QString& name);
  void resetSizes();
  void saveSizes(QSettings& settings) const;
  void restoreSizes(const QSettings& settings);

 private:
  void addPanel(QTabWidget& tabs, QWidget* panel, const QString& name, const QString& title);
  QWidget* makeMiddle();
  QWidget* makeRight();
  QWidget* makeFailureBanner();
  void addNotes();

  Workspace& workspace_;
  QMenu& viewMenu_;
  QSplitter* middle_;
  QSplitter* right_;
  QTabWidget* plots_;
};

}  // namespace hookscope::ui
