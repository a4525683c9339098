#pragma once

#include <QStatusBar>

#include "ui/state/workspace.h"
#include "ui/theme/format.h"

class QLabel;
class QProgressBar;

namespace hookscope::ui {

/// `412 ops · 0.21 s · 96 MB captured`
QString describe(const ResultEvent& result);

/// What is going on, what the last run took, and how far the engine can be trusted on this model.
class StatusBar : public QStatusBar {
  Q_OBJECT

 public:
  explicit StatusBar(Workspace& workspace);

 private:
  void refresh();
  void showActivity(const QString& text, Tone tone, std::optional<double> fraction = std::nullopt);
  void refreshActivity();
  void refreshAgreement();

  Workspace& workspace_;
  QLabel* activity_;
  QProgressBar* progress_;
  QLabel* mode_;
  QLabel* agreement_;
};

}  // namespace hookscope::ui
