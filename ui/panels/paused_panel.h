#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QLabel;
class QPushButton;

namespace hookscope::ui {

class CallEditor;

/// `before encoder.layer.0, call 1`
QString placeOfPause(const SiteTree& sites, const PauseEvent& pause);

/// Where the run stands, and a one-off edit of that call.
class PausedPanel : public QWidget {
  Q_OBJECT

 public:
  explicit PausedPanel(Workspace& workspace);

 private:
  void showPause();
  void followState();
  void apply(bool thenResume);

  Workspace& workspace_;
  HookKind kind_ = HookKind::Pre;
  bool isApplying_ = false;
  QLabel* place_;
  QLabel* cause_;
  QLabel* source_;
  CallEditor* call_;
  QLabel* applied_;
  QPushButton* apply_;
  QPushButton* resume_;
};

}  // namespace hookscope::ui
