#pragma once

#include <QToolBar>

#include "ui/tutorials/recorder.h"

class QLabel;
class QLineEdit;
class QMainWindow;

namespace hookscope::ui {

/// Lies at the foot of the window while a tutorial is recorded, and makes steps of the moves. It deletes itself when
/// the tutorial has been saved or given up.
class RecordingBar : public QToolBar {
  Q_OBJECT

 public:
  /// The tutorial starts from the session as it stands.
  RecordingBar(Workspace& workspace, QMainWindow& window);

 signals:
  void saved(const hookscope::Path& file);

 protected:
  bool eventFilter(QObject* watched, QEvent* event) override;

 private:
  QWidget* makeFields();
  void addStep();
  void save();
  void write(const Path& file);
  bool mayDiscard();
  void showProgress();
  void warn(const QString& text);

  QMainWindow& window_;
  Session start_;
  Path recording_;  ///< What it starts from in place of a session, or empty.
  Tutorial tutorial_;
  std::vector<std::string> highlights_;
  QLineEdit* title_;
  QLineEdit* caption_;
  QLineEdit* claim_;
  QLabel* status_;
  MoveRecorder* recorder_;
};

}  // namespace hookscope::ui
