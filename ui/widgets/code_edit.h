#pragma once

#include <QPlainTextEdit>
#include <QStringList>
#include <functional>
#include <optional>
#include <string>

#include "core/base/error.h"

class QCompleter;
class QLabel;
class QStringListModel;

namespace hookscope::ui {

/// A field for an expression, a pattern or a name. It grows with its text, completes, and underlines an error.
class CodeEdit : public QPlainTextEdit {
  Q_OBJECT

 public:
  enum class Completing : uint8_t {
    /// The name before the cursor, subscripts included, by how the candidates begin.
    Name,
    /// All since the last comma, by what the candidates contain.
    Pattern,
  };

  CodeEdit(const QString& name, const QString& placeholder);

  std::string value() const { return toPlainText().toStdString(); }
  /// Sends no edited(), and leaves the cursor alone if the text is the same.
  void setValue(const std::string& text);
  /// Adds a line as the user would.
  void appendLine(const QString& line);

  /// Enter then starts a line, and Ctrl+Enter submits.
  void allowSeveralLines() { hasSeveralLines_ = true; }
  /// For a field of the session, whose history covers it.
  void leaveUndoToWindow() { setUndoRedoEnabled(false); }
  void setCompletions(Completing completing, std::function<QStringList()> candidates);

  /// This field above a line for its error. The caller owns the result.
  QWidget* withErrorLine();
  void setError(const std::optional<Error>& error);

 signals:
  void edited();
  void submitted();

 protected:
  bool event(QEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void insertFromMimeData(const QMimeData* source) override;
  bool canInsertFromMimeData(const QMimeData* source) const override;

 private:
  QString textToComplete() const;
  void offerCompletions(bool isAskedFor);
  void complete(const QString& completion);
  void fitHeight();

  bool hasSeveralLines_ = false;
  QString known_;
  Completing completing_ = Completing::Name;
  std::function<QStringList()> candidates_;
  QCompleter* completer_ = nullptr;
  QStringListModel* completions_ = nullptr;
  QLabel* errorLine_ = nullptr;
};

}  // namespace hookscope::ui
