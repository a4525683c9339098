#include "ui/widgets/code_edit.h"

#include <QAbstractItemView>
#include <QCompleter>
#include <QLabel>
#include <QMimeData>
#include <QRegularExpression>
#include <QScrollArea>
#include <QStringListModel>
#include <QTextBlock>
#include <QTimer>
#include <QVBoxLayout>
#include <algorithm>

#include "ui/theme/theme.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

constexpr int kMostLines = 8;
constexpr int kMargin = 3;
constexpr int kLayoutMilliseconds = 30;

void scrollIntoView(QWidget& widget) {
  for (QWidget* around = widget.parentWidget(); around && widget.isVisible(); around = around->parentWidget()) {
    if (auto* area = qobject_cast<QScrollArea*>(around)) return area->ensureWidgetVisible(&widget, 0, kMargin);
  }
}

}  // namespace

CodeEdit::CodeEdit(const QString& name, const QString& placeholder) {
  setObjectName(name);
  setAccessibleName(name);
  setPlaceholderText(placeholder);
  setFont(codeFont());
  setTabChangesFocus(true);
  setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Fixed);
  setMinimumWidth(40);
  setStyleSheet(
      "QPlainTextEdit { border: 1px solid palette(mid); border-radius: 4px; background: palette(base); }"
      "QPlainTextEdit:disabled { background: palette(window); }"
      "QPlainTextEdit:focus { border-color: palette(highlight); }");
  document()->setDocumentMargin(kMargin);
  fitHeight();

  connect(document(), &QTextDocument::contentsChanged, this, &CodeEdit::fitHeight);
  connect(this, &QPlainTextEdit::textChanged, this, [this] {
    if (std::exchange(known_, toPlainText()) != toPlainText()) emit edited();
  });
}

void CodeEdit::setValue(const std::string& text) {
  if (toQt(text) == toPlainText()) return;
  {
    const QSignalBlocker quiet(this);
    setPlainText(toQt(text));
    known_ = toPlainText();
  }
  moveCursor(QTextCursor::End);
}

void CodeEdit::appendLine(const QString& line) {
  moveCursor(QTextCursor::End);
  insertPlainText(toPlainText().isEmpty() || toPlainText().endsWith('\n') ? line : "\n" + line);
  setFocus();
}

void CodeEdit::fitHeight() {
  int lines = 0;
  for (QTextBlock block = document()->begin(); block.isValid() && lines <= kMostLines; block = block.next()) {
    blockBoundingRect(block);  // Lays it out, which is otherwise put off until it is painted.
    lines += std::max(block.layout()->lineCount(), 1);
  }
  setVerticalScrollBarPolicy(lines > kMostLines ? Qt::ScrollBarAlwaysOn : Qt::ScrollBarAlwaysOff);
  setFixedHeight(std::clamp(lines, 1, kMostLines) * qCeil(QFontMetricsF(font()).height()) + 2 * kMargin + 3);
}

void CodeEdit::resizeEvent(QResizeEvent* event) {
  QPlainTextEdit::resizeEvent(event);
  QTimer::singleShot(0, this, &CodeEdit::fitHeight);
}

QWidget* CodeEdit::withErrorLine() {
  auto* field = new QWidget;
  auto* column = new QVBoxLayout(field);
  column->setContentsMargins(0, 0, 0, 0);
  column->setSpacing(2);
  errorLine_ = wrappedLabel({}, Tone::Danger);
  errorLine_->setObjectName(objectName() + "-error");
  column->addWidget(this);
  column->addWidget(errorLine_);
  errorLine_->hide();
  return field;
}

void CodeEdit::setError(const std::optional<Error>& error) {
  if (errorLine_) showText(*errorLine_, error ? describe(*error) : QString());
  if (error && errorLine_ && hasFocus()) {
    // Once the layout has made room for the message.
    QTimer::singleShot(kLayoutMilliseconds, this, [this] { scrollIntoView(*errorLine_); });
  }
  const std::string text = value();
  if (!error || text.empty()) return setExtraSelections({});

  const auto positionOf = [&](int byte) {
    return static_cast<int>(toQt(std::string_view(text).substr(0, std::max(byte, 0))).size());
  };
  const TextSpan span = error->span().value_or(TextSpan{0, static_cast<int>(text.size())});
  const int end = std::max(positionOf(span.offset + std::max(span.length, 1)), 1);
  QTextEdit::ExtraSelection mark{textCursor(), {}};
  // Text that ends too soon is marked at its last character.
  mark.cursor.setPosition(std::min(positionOf(span.offset), end - 1));
  mark.cursor.setPosition(end, QTextCursor::KeepAnchor);
  mark.format.setUnderlineStyle(QTextCharFormat::WaveUnderline);
  mark.format.setUnderlineColor(colours().danger);
  mark.format.setBackground(withAlpha(colours().danger, 0.12));
  setExtraSelections({mark});
}

bool CodeEdit::event(QEvent* event) {
  if (event->type() == QEvent::ShortcutOverride && !isUndoRedoEnabled()) {
    const auto* key = static_cast<QKeyEvent*>(event);
    if (key->matches(QKeySequence::Undo) || key->matches(QKeySequence::Redo)) return false;
  }
  // Tab would move the focus on before keyPressEvent() saw it.
  if (event->type() == QEvent::KeyPress && completer_ && completer_->popup()->isVisible()) {
    auto* key = static_cast<QKeyEvent*>(event);
    if (key->key() == Qt::Key_Tab) {
      keyPressEvent(key);
      key->accept();
      return true;
    }
  }
  return QPlainTextEdit::event(event);
}

void CodeEdit::keyPressEvent(QKeyEvent* event) {
  const int key = event->key();
  const bool isEnter = key == Qt::Key_Return || key == Qt::Key_Enter;
  const bool hasControl = event->modifiers().testFlag(Qt::ControlModifier);
  if (completer_ && completer_->popup()->isVisible() && (isEnter || key == Qt::Key_Tab || key == Qt::Key_Escape)) {
    const QModelIndex chosen = completer_->popup()->currentIndex();
    completer_->popup()->hide();
    if (key == Qt::Key_Escape) return;
    // Tab takes the first; Enter takes only one that was picked, so that it can still end a line.
    if (chosen.isValid()) return complete(chosen.data().toString());
    if (key == Qt::Key_Tab) return complete(completions_->stringList().first());
  }
  if (isEnter && (hasControl || !hasSeveralLines_)) {
    emit submitted();
  } else if (key == Qt::Key_Space && hasControl) {
    offerCompletions(true);
  } else {
    const QString before = known_;
    QPlainTextEdit::keyPressEvent(event);
    if (known_ != before) offerCompletions(false);
  }
}

bool CodeEdit::canInsertFromMimeData(const QMimeData* source) const {
  // A dropped file is the window's to open.
  return source->hasText() && !source->hasUrls();
}

void CodeEdit::insertFromMimeData(const QMimeData* source) {
  QString text = source->text();
  if (!hasSeveralLines_) text = text.trimmed().remove('\r').replace('\n', ' ');
  insertPlainText(text);
}

void CodeEdit::setCompletions(Completing completing, std::function<QStringList()> candidates) {
  completing_ = completing;
  candidates_ = std::move(candidates);
  completions_ = new QStringListModel(this);
  completer_ = new QCompleter(completions_, this);
  completer_->setWidget(this);
  completer_->popup()->setFont(codeFont());
  completer_->popup()->setTextElideMode(Qt::ElideLeft);
  completer_->popup()->setStyleSheet("QListView { border: 1px solid palette(mid); }");
  connect(completer_, qOverload<const QString&>(&QCompleter::activated), this, &CodeEdit::complete);
}

QString CodeEdit::textToComplete() const {
  static const QRegularExpression name(R"((?<![\w.'"])[A-Za-z_]\w*(\[['"]?[\w.]*['"]?\])*(\[['"]?[\w.]*)?$)");
  static const QRegularExpression pattern(R"([^,\s]*$)");
  const QString before = toPlainText().left(textCursor().position());
  return (completing_ == Completing::Name ? name : pattern).match(before).captured();
}

void CodeEdit::offerCompletions(bool isAskedFor) {
  if (!completer_) return;
  const QString typed = textToComplete().replace('"', '\'');
  QStringList matches;
  if (isAskedFor || !typed.isEmpty()) {
    for (const QString& candidate : candidates_()) {
      const bool fits = completing_ == Completing::Name ? candidate.startsWith(typed)
                                                        : candidate.contains(typed, Qt::CaseInsensitive);
      if (fits && candidate != typed) matches << candidate;
    }
  }
  completions_->setStringList(matches);
  if (matches.isEmpty()) return completer_->popup()->hide();
  completer_->complete(QRect(0, cursorRect().top(), width(), cursorRect().height() + kMargin));
  completer_->popup()->setCurrentIndex({});
}

void CodeEdit::complete(const QString& completion) {
  QTextCursor cursor = textCursor();
  cursor.movePosition(QTextCursor::Left, QTextCursor::KeepAnchor, static_cast<int>(textToComplete().size()));
  // A function is offered with its arguments, as a reminder.
  const qsizetype bracket = completing_ == Completing::Name ? completion.indexOf('(') : -1;
  cursor.insertText(bracket < 0 ? completion : completion.left(bracket + 1));
  setTextCursor(cursor);
}

}  // namespace hookscope::ui
