#pragma once

#include <QProcess>
#include <QStringList>
#include <QTemporaryDir>
#include <functional>
#include <memory>

namespace hookscope::ui {

/// A program and its arguments. No shell ever reads them.
struct Command {
  QString program;
  QStringList arguments;

  /// As it would be typed.
  QString shown() const;
};

/// `python -m hookscope ARGUMENTS`
Command helperCommand(const QString& python, const QStringList& arguments);

/// With `~` spelled out, and links left as they are: a virtual environment's Python is one.
QString absolutePath(const QString& typed);

/// Runs commands one after another, in an empty folder, with the `hookscope` package in reach.
class CommandJob {
 public:
  enum class Outcome : uint8_t { Done, Failed, Cancelled };

  CommandJob();
  CommandJob(const CommandJob&) = delete;
  CommandJob& operator=(const CommandJob&) = delete;
  ~CommandJob();

  /// Replaces a job that is running, which then reports nothing more. If the commands write `output`, the parts of it
  /// that a killed one leaves are removed.
  void start(QList<Command> commands, const QString& output = {});
  /// Kills the program and all that it started.
  void cancel();
  bool isRunning() const { return process_.state() != QProcess::NotRunning; }

  /// What the commands have printed. Of a line that a progress bar rewrites, only the newest state.
  QString log() const;
  /// From the last `error:` on, or else the last line.
  QString cause() const;

  std::function<void()> onOutput = [] {};
  std::function<void(Outcome)> onEnd = [](Outcome) {};

 private:
  void startNext();
  void read();
  void follow(int status, QProcess::ExitStatus kind);
  void end(Outcome outcome);
  void abandon();
  void cleanUp();

  QProcess process_;
  QList<Command> waiting_;
  std::unique_ptr<QTemporaryDir> scratch_;
  QString output_;
  QString tag_;
  QByteArray log_;
  bool isCancelled_ = false;
};

}  // namespace hookscope::ui
