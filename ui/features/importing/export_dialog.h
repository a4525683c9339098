#pragma once

#include <QDialog>

#include "core/formats/export_facts.h"
#include "ui/features/importing/python_picker.h"

class QFormLayout;
class QPlainTextEdit;
class QProgressBar;
class QPushButton;

namespace hookscope::ui {

/// Read-only text in the code font, a few lines high.
QPlainTextEdit* codeView(const QString& name, int lines);

/// Runs the export helper once the user has seen the command and clicked. It is accepted when the file is written.
class ExportDialog : public QDialog {
  Q_DECLARE_TR_FUNCTIONS(ExportDialog)

 public:
  struct Request {
    ExportOrigin origin;
    QString output;
    QString button;
    QString obstacle;  ///< Why it cannot start yet, or empty.
  };

  /// `fields` lies above the dialog's own, and says through setRequest() what they ask for.
  ExportDialog(QWidget* window, const QString& title, QFormLayout* fields, QSettings* settings);

  void setRequest(Request request);
  const Request& request() const { return request_; }
  PythonPicker& python() { return *python_; }
  /// While a program runs, this only stops it.
  void reject() override;

 protected:
  bool event(QEvent* event) override;

 private:
  Command command() const;
  void refresh();
  void startExport();
  void run(const QList<Command>& commands, const QString& output, const QString& failure, std::function<void()> then);
  void showProgress();

  Request request_;
  QWidget* choices_ = new QWidget;
  PythonPicker* python_;
  QPlainTextEdit* command_;
  QProgressBar* progress_;
  QLabel* status_;
  QPlainTextEdit* log_;
  QPushButton* start_;
  QPushButton* cancel_;
  bool isBusy_ = false;
  CommandJob job_;
};

}  // namespace hookscope::ui
