#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QAction;
class QLabel;
class QScrollArea;
class QTreeWidget;
class QTreeWidgetItem;

namespace hookscope::ui {

class HookEditor;

/// The session's hooks in running order, above the editor of the current one.
class HooksPanel : public QWidget {
  Q_OBJECT

 public:
  explicit HooksPanel(Workspace& workspace);

  void showHook(HookId id);
  /// Buttons for the list's actions, to stand in the tab bar.
  QWidget* makeButtons();

 protected:
  void resizeEvent(QResizeEvent* event) override;

 private:
  void makeActions();
  void refresh();
  void refreshCounts();
  void fitList();
  void follow(QTreeWidgetItem* row);
  void moveCurrent(int by);
  int currentRow() const;

  Workspace& workspace_;
  HookId current_ = 0;
  QTreeWidget* list_;
  HookEditor* editor_;
  QScrollArea* editorArea_;
  QLabel* empty_;
  QAction* up_ = nullptr;
  QAction* down_ = nullptr;
  QAction* remove_ = nullptr;
};

}  // namespace hookscope::ui
