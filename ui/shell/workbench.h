#pragma once

#include <QIcon>
#include <QSplitter>
#include <functional>

#include "ui/state/workspace.h"

class QMenu;
class QSettings;
class QTabWidget;

namespace hookscope::ui {

/// Every panel in its place: three columns, with tabs where panels share one.
class Workbench : public QSplitter {
  Q_OBJECT

 public:
  /// Each panel gets an item in `viewMenu`.
  Workbench(Workspace& workspace, QMenu& viewMenu);

  /// `Stage` is the large area that holds the graph; `Plots` lies below it.
  enum class Area : uint8_t { Stage, Plots };

  void addPanel(Area area, QWidget* panel, const QString& name, const QString& title);
  /// Hides the tab and menu item of a panel that does not apply to what is open.
  void offerPanel(const QString& name, bool isOffered);
  void retitlePanel(const QString& name, const QString& title, const QIcon& icon = {});
  /// Brings the panel with this object name to the front.
  void raisePanel(const QString& name);
  /// Also gives the keys to its list or plot.
  void enterPanel(const QString& name);
  void resetSizes();
  void saveSizes(QSettings& settings) const;
  void restoreSizes(const QSettings& settings);

 private:
  void addPanel(QTabWidget& tabs, QWidget* panel, const QString& name, const QString& title);
  /// After that of the panel `neighbour`, or else in a new group.
  void addMenuItem(const QString& name, const QString& title, const QWidget* neighbour);
  /// Calls `change(tabs, index)` for the tab that holds this panel.
  void changeTab(const QString& name, const std::function<void(QTabWidget&, int)>& change);
  QWidget* makeMiddle();
  QWidget* makeRight();
  QWidget* makeFailureBanner();
  void addNotes();
  /// Tabs with nothing to show would crowd a small screen.
  void offerPanels();

  Workspace& workspace_;
  QMenu& viewMenu_;
  QSplitter* middle_;
  QSplitter* right_;
  QTabWidget* stage_;
  QTabWidget* plots_;
};

}  // namespace hookscope::ui
