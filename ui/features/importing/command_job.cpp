#include "ui/features/importing/command_job.h"

#include <unistd.h>

#include <QDir>
#include <QRegularExpression>
#include <QUuid>
#include <csignal>

#include "core/base/files.h"
#include "ui/state/session_check.h"

namespace hookscope::ui {
namespace {

constexpr qsizetype kLongestLog = 200'000;

QString quoted(QString word) {
  static const QRegularExpression plain(R"(\A[\w@%+=:,./-]+\z)");
  return plain.match(word).hasMatch() ? word : "'" + word.replace("'", R"('\'')") + "'";
}

/// The one that holds the `hookscope` package, installed or in a checkout. Empty if there is none.
QString helperFolder() {
  for (const char* place : {"python", "../app/python"}) {
    Path folder;
    if (!errorOf([&] { folder = bundledFile(place); }))
      return QString::fromStdString(folder.lexically_normal().string());
  }
  return {};
}

}  // namespace

QString Command::shown() const {
  QStringList words{quoted(program)};
  for (const QString& argument : arguments) words << quoted(argument);
  return words.join(' ');
}

Command helperCommand(const QString& python, const QStringList& arguments) {
  return {python, QStringList{"-m", "hookscope"} + arguments};
}

QString absolutePath(const QString& typed) {
  return QFileInfo(typed == "~" || typed.startsWith("~/") ? QDir::homePath() + typed.mid(1) : typed).absoluteFilePath();
}

CommandJob::CommandJob() {
  process_.setProcessChannelMode(QProcess::MergedChannels);
  process_.setStandardInputFile(QProcess::nullDevice());
  process_.setChildProcessModifier([] { setpgid(0, 0); });
  QObject::connect(&process_, &QProcess::readyRead, [this] { read(); });
  QObject::connect(&process_, &QProcess::finished, [this](int status, auto kind) { follow(status, kind); });
  QObject::connect(&process_, &QProcess::errorOccurred, [this](QProcess::ProcessError problem) {
    if (problem != QProcess::FailedToStart) return;
    log_ += QString("error: %1 cannot be started: %2\n").arg(process_.program(), process_.errorString()).toUtf8();
    end(Outcome::Failed);
  });
}

CommandJob::~CommandJob() { abandon(); }

void CommandJob::abandon() {
  const QSignalBlocker quiet(process_);
  cancel();
  if (isRunning()) process_.waitForFinished();
  cleanUp();
}

void CommandJob::start(QList<Command> commands, const QString& output) {
  abandon();
  waiting_ = std::move(commands);
  output_ = output;
  tag_ = QUuid::createUuid().toString(QUuid::Id128);
  scratch_ = std::make_unique<QTemporaryDir>();
  log_.clear();
  isCancelled_ = false;

  QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
  QStringList places{helperFolder(), environment.value("PYTHONPATH")};
  places.removeAll(QString());
  environment.insert("PYTHONPATH", places.join(':'));
  environment.insert("PYTHONUNBUFFERED", "1");
  environment.insert("PYTHONIOENCODING", "utf-8");
  environment.insert("HOOKSCOPE_EXPORT_TAG", tag_);
  if (!scratch_->isValid()) {
    log_ = "error: there is no temporary folder: " + scratch_->errorString().toUtf8();
    return end(Outcome::Failed);
  }
  environment.insert("TMPDIR", scratch_->path());
  process_.setProcessEnvironment(environment);
  // Python imports from its working folder first, and the user's may hold a stranger's files.
  process_.setWorkingDirectory(scratch_->path());
  startNext();
}

void CommandJob::startNext() {
  const Command command = waiting_.takeFirst();
  process_.start(command.program, command.arguments);
}

void CommandJob::cancel() {
  if (!isRunning()) return;
  isCancelled_ = true;
  if (const auto group = static_cast<pid_t>(process_.processId()); group > 0) kill(-group, SIGKILL);
  process_.kill();  // It may not have made its group yet.
}

void CommandJob::read() {
  log_ = (log_ + process_.readAll()).right(kLongestLog);
  onOutput();
}

void CommandJob::follow(int status, QProcess::ExitStatus kind) {
  const bool hasSucceeded = kind == QProcess::NormalExit && status == 0;
  if (hasSucceeded && waiting_.isEmpty()) return end(Outcome::Done);
  if (isCancelled_) return end(Outcome::Cancelled);
  if (hasSucceeded) return startNext();
  if (kind == QProcess::CrashExit) {
    log_ += "\nerror: Python was killed or crashed. The usual cause is too little memory for the model.\n";
  } else if (log_.trimmed().isEmpty()) {
    log_ = QString("error: %1 said nothing, and ended with status %2\n").arg(process_.program()).arg(status).toUtf8();
  }
  end(Outcome::Failed);
}

void CommandJob::end(Outcome outcome) {
  cleanUp();
  onEnd(outcome);
}

void CommandJob::cleanUp() {
  scratch_.reset();
  if (output_.isEmpty()) return;
  // The helper writes beside the file that a link leads to.
  const QFileInfo output(output_);
  QDir folder = QFileInfo(output.exists() ? output.canonicalFilePath() : output_).dir();
  for (const QString& part : folder.entryList({"." + tag_ + "*.partial"}, QDir::Files | QDir::Hidden))
    folder.remove(part);
}

QString CommandJob::log() const {
  static const QRegularExpression colours("\x1B\\[[0-9;?]*[A-Za-z]");
  QStringList lines = QString::fromUtf8(log_).remove(colours).split('\n');
  for (QString& line : lines) line = line.section('\r', -1, -1, QString::SectionSkipEmpty);
  return lines.join('\n').trimmed();
}

QString CommandJob::cause() const {
  const QString whole = "\n" + log();
  const QString mark = "\nerror: ";
  const qsizetype start = whole.lastIndexOf(mark, -1, Qt::CaseInsensitive);
  return start < 0 ? whole.section('\n', -1) : whole.mid(start + mark.size());
}

}  // namespace hookscope::ui
