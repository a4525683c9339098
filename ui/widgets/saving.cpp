#include "ui/widgets/saving.h"

#include <QApplication>
#include <QFileDialog>
#include <QMessageBox>
#include <QPointer>
#include <QRegularExpression>
#include <QStatusBar>
#include <QThreadPool>

#include "core/base/threads.h"
#include "core/formats/arrays.h"
#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

constexpr size_t kBytesPerWrite = 1 << 20;
constexpr int kMessageMilliseconds = 6000;

QString fileNameFor(QString name) {
  static const QRegularExpression unsafe("[^\\w.]+", QRegularExpression::UseUnicodePropertiesOption);
  static const QRegularExpression ends("^[-.]+|[-.]+$");
  name = name.replace(unsafe, "-").left(60).remove(ends);
  return name.isEmpty() ? "plot" : name;
}

QMessageBox* plainBox(QWidget& parent, const QString& title, const QString& text) {
  auto* box = new QMessageBox(QMessageBox::Warning, title, text, QMessageBox::Ok, &parent);
  box->setTextFormat(Qt::PlainText);
  return box;
}

bool mayReplace(QWidget& parent, const QString& file) {
  const std::unique_ptr<QMessageBox> box(plainBox(parent, "Save", QString("Replace %1?").arg(file)));
  box->setStandardButtons(QMessageBox::Yes | QMessageBox::No);
  return box->exec() == QMessageBox::Yes;
}

void showStatus(const QWidget& window, const QString& message, int milliseconds) {
  if (auto* bar = window.findChild<QStatusBar*>()) bar->showMessage(message, milliseconds);
}

void report(QWidget& window, const Path& file, const QString& failure) {
  showStatus(window, failure.isEmpty() ? "Saved " + toQt(file.string()) : QString(), kMessageMilliseconds);
  if (failure.isEmpty()) return;
  QMessageBox* box = plainBox(window, "Nothing was saved", failure);
  box->setAttribute(Qt::WA_DeleteOnClose);
  box->open();
}

}  // namespace

CsvWriter& CsvWriter::text(QString cell) {
  static const QRegularExpression formula(R"(^(\s*[=+\-@]|[\t\r]))");
  static const QRegularExpression needsQuotes(R"([",;\r\n\t]|^ | $)");
  if (cell.contains(formula)) cell.prepend('\'');
  if (cell.contains(needsQuotes)) cell = '"' + cell.replace('"', "\"\"") + '"';
  return number(cell);
}

CsvWriter& CsvWriter::number(double value, DType dtype) { return number(formatExact(value, dtype)); }

CsvWriter& CsvWriter::number(const QString& digits) {
  if (std::exchange(isRowBegun_, true)) pending_ += ',';
  pending_ += digits.toStdString();
  return *this;
}

void CsvWriter::endRow() {
  pending_ += '\n';
  isRowBegun_ = false;
  if (pending_.size() < kBytesPerWrite) return;
  file_.append(pending_);
  pending_.clear();
}

void CsvWriter::row(const QStringList& cells) {
  for (const QString& cell : cells) text(cell);
  endRow();
}

void CsvWriter::commit() {
  file_.append(pending_);
  file_.commit();
}

Path askWhereToSave(QWidget& parent, const QString& name, const QString& suffix) {
  constexpr const char* kFolder = "lastSaveFolder";
  QWidget& window = *parent.window();
  const QString ending = '.' + suffix;
  const QDir folder(window.property(kFolder).toString());
  QString file = QFileDialog::getSaveFileName(&window, "Save as " + suffix.toUpper(),
                                              folder.absoluteFilePath(fileNameFor(name) + ending),
                                              QString("%1 files (*%2)").arg(suffix.toUpper(), ending));
  if (file.isEmpty()) return {};
  if (!file.endsWith(ending, Qt::CaseInsensitive)) {
    file += ending;
    // The dialog asked only about the name that was typed.
    if (QFileInfo::exists(file) && !mayReplace(window, file)) return {};
  }
  window.setProperty(kFolder, QFileInfo(file).path());
  return file.toStdString();
}

void saveInBackground(QWidget& parent, const Path& file, std::function<void()> write) {
  showStatus(*parent.window(), "Saving " + toQt(file.string()) + "…", 0);
  QThreadPool::globalInstance()->start([window = QPointer(parent.window()), file, write = std::move(write)] {
    QString failure;
    try {
      adoptThreadCount();
      write();
    } catch (const std::exception& problem) {
      failure = QString::fromUtf8(problem.what());
    }
    const auto tell = [window, file, failure] {
      if (window) report(*window, file, failure);
    };
    if (qApp) QMetaObject::invokeMethod(qApp, tell, Qt::QueuedConnection);
  });
}

void saveTensor(QWidget& parent, const QString& name, std::function<Tensor()> load) {
  const Path file = askWhereToSave(parent, name, "npy");
  if (!file.empty())
    saveInBackground(parent, file, [file, load = std::move(load)] { writeArrays(file, {{"", load}}); });
}

}  // namespace hookscope::ui
