#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QCheckBox;
class QHBoxLayout;
class QSpinBox;
class QToolButton;
class QTreeWidget;

namespace hookscope::ui {

class Banner;
class ElidedLabel;

/// A job from above: its ranks side by side, its steps, what went wrong first, and which step the other panels show.
class JobPanel : public QWidget {
  Q_OBJECT

 public:
  explicit JobPanel(Workspace& workspace);

 signals:
  /// The session that the probe saved of the faulty step.
  void diagnosisAskedFor(const hookscope::Path& session);

 private:
  void addStepControls(QHBoxLayout& bar);
  QToolButton* makeWatchButton();
  void makeRankTable();
  void refresh();
  void refreshStep(const live::JobSnapshot& job);
  void refreshRanks(const live::JobSnapshot& job);
  void refreshFault(const live::JobSnapshot& job);
  void refreshLink(const live::JobSnapshot& job);

  Workspace& workspace_;
  ElidedLabel* title_;
  ElidedLabel* remark_;
  QSpinBox* step_;
  QCheckBox* follows_;
  QToolButton* firstFault_;
  QToolButton* watch_;
  Banner* fault_;
  Banner* link_;
  QTreeWidget* ranks_;
  /// What the banners last said, so that one that was dismissed stays away.
  QString faultSaid_;
  QString linkSaid_;
};

}  // namespace hookscope::ui
