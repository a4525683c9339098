#pragma once

#include <QString>
#include <functional>
#include <string>

#include "core/base/atomic_file.h"
#include "core/tensor/tensor.h"

class QWidget;

namespace hookscope::ui {

/// Writes a CSV file cell by cell. The file appears on commit(), whole or not at all.
class CsvWriter {
 public:
  explicit CsvWriter(const Path& file) : file_(file) {}

  /// Text that a spreadsheet would take for a formula gets an apostrophe before it.
  CsvWriter& text(QString cell);
  /// The shortest text that reads back as the same value.
  CsvWriter& number(double value, DType dtype = DType::Float64);
  /// A number that is already written out.
  CsvWriter& number(const QString& digits);
  void endRow();
  void row(const QStringList& cells);
  void commit();

 private:
  AtomicFile file_;
  std::string pending_;
  bool isRowBegun_ = false;
};

/// Asks for a file with this suffix, such as `png`, and proposes one called after `name`. Empty if the user cancels.
Path askWhereToSave(QWidget& parent, const QString& name, const QString& suffix);
/// Runs `write` off the UI thread, even if `parent` goes, and then says in its window how that went.
void saveInBackground(QWidget& parent, const Path& file, std::function<void()> write);
/// Asks for a `.npy` file. `load` runs off the UI thread.
void saveTensor(QWidget& parent, const QString& name, std::function<Tensor()> load);

}  // namespace hookscope::ui
