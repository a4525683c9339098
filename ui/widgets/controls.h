#pragma once

#include <QLabel>
#include <QStyledItemDelegate>
#include <QTimer>
#include <QWidget>
#include <functional>

class QAbstractItemView;
class QButtonGroup;
class QHBoxLayout;
class QLineEdit;
class QToolButton;
class QVBoxLayout;

namespace hookscope::ui {

/// Gives a panel its background and a layout without margins.
QVBoxLayout* panelLayout(QWidget& panel);
/// Adds a row for a panel's controls.
QHBoxLayout* addBar(QVBoxLayout& layout);
/// A flat button for such a row.
QToolButton* barButton(const QString& text, const QString& tooltip, const QString& name);
QLineEdit* searchField(const QString& placeholder, const QString& name);

/// Calls `request` on a right-click on a row, or on the menu key for the current one.
void onRowMenu(QAbstractItemView& view, const std::function<void(const QModelIndex&, const QPoint&)>& request);

/// One choice among a few, all in sight. Each button's object name is its text.
class Segments : public QWidget {
  Q_OBJECT

 public:
  explicit Segments(const QStringList& choices, QWidget* parent = nullptr);
  int current() const;
  void setCurrent(int choice);

 signals:
  /// By the user.
  void chosen(int choice);

 private:
  QButtonGroup* buttons_;
};

/// Covers a widget that has nothing to show with a sentence on what to do next.
class EmptyNote : public QWidget {
  Q_OBJECT

 public:
  explicit EmptyNote(QWidget& covered);
  /// Empty text uncovers the widget.
  void setText(const QString& text);
  const QString& text() const { return text_; }

 protected:
  bool eventFilter(QObject* watched, QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;

 private:
  QString text_;
};

/// One line of plain text that shortens itself to fit, and hides when it is empty.
class ElidedLabel : public QLabel {
 public:
  ElidedLabel(const QString& name, Qt::TextElideMode mode);
  /// The tooltip defaults to the whole line.
  void setLine(const QString& line, const QString& tooltip = {});

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  Qt::TextElideMode mode_;
};

/// Draws flat rows, and a cell that has a DTypeRole as a chip.
class RowDelegate : public QStyledItemDelegate {
 public:
  static constexpr int kRowHeight = 21;

  explicit RowDelegate(QObject* parent, Qt::TextElideMode elision = Qt::ElideMiddle)
      : QStyledItemDelegate(parent), elision_(elision) {}
  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;
  QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;

 private:
  Qt::TextElideMode elision_;
};

/// Turns a burst of requests into a few calls a second.
class Throttle {
 public:
  explicit Throttle(std::function<void()> action);
  void soon();
  void now();

 private:
  std::function<void()> action_;
  QTimer timer_;
};

}  // namespace hookscope::ui
