#pragma once

#include <QCoreApplication>
#include <QWidget>

#include "ui/features/importing/command_job.h"

class QComboBox;
class QLabel;
class QSettings;

namespace hookscope::ui {

/// The Python that runs the export helper: those that were found, and what the chosen one has.
class PythonPicker : public QWidget {
  Q_DECLARE_TR_FUNCTIONS(PythonPicker)

 public:
  /// It starts no program until check() or findUsable() is called, or the user picks one.
  explicit PythonPicker(QSettings* settings);

  /// An absolute path, or the name as typed if it is not on PATH.
  QString python() const;
  void choose(const QString& python);
  void check();
  /// Checks the remembered one; with none, each in turn until one will do.
  void findUsable();
  /// Ends that search.
  void keepChoice() { untried_.clear(); }
  void remember();

  /// Shows what making an environment would run. If the user agrees, `make` is given that, and the new Python.
  void offerEnvironment(const std::function<void(const QList<Command>&, const QString&)>& make);

  std::function<void()> onChange = [] {};

 private:
  void showVerdict(CommandJob::Outcome outcome);

  QSettings* settings_;
  QComboBox* choices_;
  QLabel* verdict_;
  QString checked_;
  /// Those still to try, if the present one will not do.
  QStringList untried_;
  CommandJob check_;
};

}  // namespace hookscope::ui
