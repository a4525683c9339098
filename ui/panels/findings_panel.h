#pragma once

#include <QWidget>

#include "ui/state/diagnosis_job.h"

class QHBoxLayout;
class QLineEdit;
class QProgressBar;
class QSpinBox;
class QToolButton;
class QTreeWidget;
class QTreeWidgetItem;

namespace hookscope::ui {

class ElidedLabel;
class EmptyNote;
class FindingDetails;

/// What Diagnose found: a list in which each finding unfolds to its path, and the chosen one in full.
class FindingsPanel : public QWidget {
  Q_OBJECT

 public:
  /// Each of `commands` gets a button.
  FindingsPanel(Workspace& workspace, DiagnosisJob& job, const QList<QAction*>& commands);

 private:
  void addSettings(QHBoxLayout& bar);
  void addStatus(QHBoxLayout& bar);
  QWidget* makeBody();
  void editTolerance(const QString& text);
  void showSettings();
  void showStatus();
  void showDiagnosis();
  void addRows(const Finding& finding);
  void choose(const QTreeWidgetItem* row);
  /// Null if the chosen row is no finding's.
  std::shared_ptr<const Finding> chosenFinding() const;
  void followSession();

  Workspace& workspace_;
  DiagnosisJob& job_;
  QLineEdit* tolerance_;
  QSpinBox* batchSize_;
  ElidedLabel* status_;
  QProgressBar* progress_;
  QToolButton* cancel_;
  QTreeWidget* list_;
  FindingDetails* details_;
  EmptyNote* note_ = nullptr;
  bool hasBadTolerance_ = false;
};

}  // namespace hookscope::ui
