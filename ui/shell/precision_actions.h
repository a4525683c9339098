#pragma once

#include <QObject>

#include "ui/state/workspace.h"

class QAction;
class QActionGroup;
class QComboBox;
class QMenu;
class QToolBar;

namespace hookscope::ui {

/// The choice of a run's precision, in the toolbar and in a submenu.
class PrecisionActions : public QObject {
  Q_OBJECT

 public:
  PrecisionActions(Workspace& workspace, QMenu& menu, QToolBar& toolbar);

 private:
  /// One choice among several, shown twice.
  struct Choice {
    QComboBox* box = nullptr;
    QActionGroup* items = nullptr;
  };

  Choice makeChoice(QMenu& menu, const QString& name, const QStringList& options,
                    void (PrecisionActions::*choose)(int));
  void choosePolicy(int index);
  void chooseDType(int index);
  void refresh();

  Workspace& workspace_;
  Choice policy_;
  Choice dtype_;
  /// A job has a precision of its own.
  QList<QAction*> hiddenForJob_;
};

}  // namespace hookscope::ui
