#pragma once

#include <QWidget>
#include <string>
#include <vector>

#include "ui/state/diagnosis_job.h"

class QFormLayout;
class QLabel;
class QPushButton;
class QVBoxLayout;

namespace hookscope::ui {

/// One finding in words, with its fix; or what was checked.
class FindingDetails : public QWidget {
  Q_OBJECT

 public:
  explicit FindingDetails(DiagnosisJob& job);

  void showFinding(const SiteTree& sites, const Finding& finding);
  void showChecks(const Session& session, const Diagnosis& diagnosis);
  /// Asks again which of the fixes are applied.
  void refreshButtons();

 signals:
  /// The button that was clicked is about to be disabled.
  void applying();

 private:
  void showFacts(const std::vector<std::pair<std::string, std::string>>& facts);
  void showFixes(const std::vector<const Fix*>& fixes);
  void addFixRow(const Fix& fix);

  struct FixRow {
    Fix fix;
    QPushButton* button;
  };

  DiagnosisJob& job_;
  QLabel* title_;
  QLabel* message_;
  QVBoxLayout* fixes_;
  std::vector<FixRow> fixRows_;
  QFormLayout* facts_;
};

}  // namespace hookscope::ui
