#pragma once

#include <QWidget>

#include "core/analysis/compare/sweep.h"
#include "ui/state/workspace.h"
#include "ui/widgets/controls.h"

class QComboBox;
class QLabel;
class QProgressBar;
class QToolButton;
class QTreeWidget;

namespace hookscope::ui {

class Chart;
class CodeEdit;

/// Tries a hook's edit at each of its sites alone, and plots what that does to a value.
class SweepPanel : public QWidget {
  Q_OBJECT

 public:
  explicit SweepPanel(Workspace& workspace);
  ~SweepPanel() override { stop(); }

 protected:
  void changeEvent(QEvent* event) override;

 private:
  QWidget* makeResults();
  void listHooks();
  void start();
  void stop();
  void finish(const QString& failure);
  void showSweep();
  void plot();
  void selectPoint(int point);
  void showSelection();

  Workspace& workspace_;
  QComboBox* hooks_;
  CodeEdit* value_;
  QToolButton* start_;
  QProgressBar* progress_;
  QLabel* summary_;
  QTreeWidget* table_;
  Chart* chart_;
  EmptyNote* note_;
  compare::Sweep sweep_;
  QString failure_;
  /// Null unless a sweep is under way.
  std::shared_ptr<compare::Cancellation> cancellation_;
  Throttle refresh_{[this] { showSweep(); }};
  LatestJob job_;
};

}  // namespace hookscope::ui
