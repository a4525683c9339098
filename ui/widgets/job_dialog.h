#pragma once

#include <QDialog>
#include <vector>

#include "core/live/discovery.h"
#include "ui/widgets/latest_job.h"

class QLineEdit;
class QTreeWidget;

namespace hookscope::ui {

class EmptyNote;

/// The user's running jobs, kept up to date, and a field for the socket of one that runs elsewhere.
class JobDialog : public QDialog {
  Q_OBJECT

 public:
  explicit JobDialog(QWidget* parent);
  Path socket() const;

 private:
  void look();
  void showJobs(const std::vector<live::RunningJob>& jobs, const QString& whyNone);

  QTreeWidget* list_;
  EmptyNote* note_;
  QLineEdit* socket_;
  QStringList listed_;
  LatestJob looking_;
};

}  // namespace hookscope::ui
