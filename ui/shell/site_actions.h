#pragma once

#include <QObject>
#include <vector>

#include "ui/state/workspace.h"

class QAction;
class QMenu;

namespace hookscope::ui {

/// Attaches hooks, breakpoints and overrides: to the selection from `menu` and its keys, and to any site from the
/// menu that panels ask for.
class SiteActions : public QObject {
  Q_OBJECT

 public:
  SiteActions(Workspace& workspace, QMenu& menu);

 private:
  void popUp(SiteId site, const QPoint& position);
  /// One item for each thing that can be attached at `at`.
  void fill(QMenu& menu, SiteId site, const std::string& at, bool showsKeys);
  void refresh();

  Workspace& workspace_;
  QWidget* window_;
  std::vector<QAction*> toSelection_;
  std::vector<QAction*> toFamily_;
};

}  // namespace hookscope::ui
