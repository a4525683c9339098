#include "ui/tutorials/reach.h"

#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QListView>
#include <QPlainTextEdit>
#include <QRegularExpression>
#include <QTabBar>
#include <QToolButton>
#include <QTreeView>

#include "core/base/error.h"
#include "core/base/text.h"
#include "ui/theme/format.h"
#include "ui/widgets/controls.h"

namespace hookscope::ui {
namespace {

/// A table of values may have millions of each.
constexpr int kMostRows = 2000;
constexpr int kMostColumns = 64;

QRegularExpression anyOf(const char* names) { return QRegularExpression(QRegularExpression::anchoredPattern(names)); }

/// Its object name; else, for a panel or plot of ours, its class as `inspector-panel`.
QString ownName(const QWidget& widget) {
  static const QRegularExpression wordStart("(?<=[a-z])(?=[A-Z])");
  if (!widget.objectName().isEmpty()) return widget.objectName().startsWith("qt_") ? QString() : widget.objectName();
  const QString type = widget.metaObject()->className();
  return type.startsWith("hookscope::") ? type.section(':', -1).replace(wordStart, "-").toLower() : QString();
}

/// Dialogs and menus are windows of their own, and so out of reach.
QList<QWidget*> widgetsOnShow(QWidget& around) {
  QList<QWidget*> widgets = around.findChildren<QWidget*>();
  widgets.removeIf(
      [&](const QWidget* widget) { return !widget->isVisibleTo(&around) || widget->window() != around.window(); });
  return widgets;
}

QList<QWidget*> controlsNamed(QWidget& window, const QString& path) {
  QList<QWidget*> found{&window};
  for (const QString& name : path.split('/')) {
    QList<QWidget*> inner;
    for (QWidget* around : std::as_const(found)) inner += widgetsOnShow(*around);
    inner.removeIf([&](const QWidget* widget) { return name.isEmpty() || ownName(*widget) != name; });
    found = inner;
  }
  return found;
}

QStringList cellsOf(const QAbstractItemView& list, const QModelIndex& row) {
  const int columns = qobject_cast<const QListView*>(&list) ? 1 : list.model()->columnCount(row.parent());
  QStringList cells;
  for (int column = 0; column < std::min(columns, kMostColumns); ++column) {
    cells << row.siblingAtColumn(column).data().toString();
  }
  return cells;
}

QModelIndexList rowsOf(const QAbstractItemView& list) {
  const auto* tree = qobject_cast<const QTreeView*>(&list);
  QModelIndexList rows;
  QModelIndex row = list.model() ? list.model()->index(0, 0) : QModelIndex();
  for (; row.isValid() && rows.size() < kMostRows; row = tree ? tree->indexBelow(row) : row.siblingAtRow(row.row() + 1))
    rows << row;
  return rows;
}

QString ownText(const QWidget& widget) {
  if (const auto* label = qobject_cast<const QLabel*>(&widget)) return label->text();
  if (const auto* button = qobject_cast<const QAbstractButton*>(&widget)) return button->text();
  if (const auto* field = qobject_cast<const QLineEdit*>(&widget)) return field->text();
  if (const auto* field = qobject_cast<const QPlainTextEdit*>(&widget)) return field->toPlainText();
  if (const auto* box = qobject_cast<const QComboBox*>(&widget)) return box->currentText();
  if (const auto* note = qobject_cast<const EmptyNote*>(&widget)) return note->text();
  QStringList parts;
  if (const auto* tabs = qobject_cast<const QTabBar*>(&widget)) {
    for (int tab = 0; tab < tabs->count(); ++tab) parts << (tabs->isTabVisible(tab) ? tabs->tabText(tab) : QString());
  } else if (const auto* list = qobject_cast<const QAbstractItemView*>(&widget);
             list && !list->inherits("QHeaderView")) {
    for (const QModelIndex& row : rowsOf(*list)) parts << textOfRow(*list, row);
  }
  return parts.join(' ');
}

}  // namespace

bool isCommandInReach(std::string_view name) {
  static const QRegularExpression inReach = anyOf(
      "undo|redo|find|attach-(all-)?(pre|kwargs|forward|gradient|state_dict|breakpoint|float32)|hook-(up|down|remove)|"
      "run|restart|pause|cancel|step-(over|into|out|backward)|backward|run-after-edits|precision-.+|edit-hook|"
      "diagnose|cancel-diagnosis|apply-fixes|compare|sweep");
  return inReach.match(toQt(name)).hasMatch();
}

bool isButtonInReach(const QAbstractButton& button) {
  static const QRegularExpression inReach = anyOf(
      "applyFix|(hook|paused)-(zero|scale|clip|mask)|paused-(apply|continue)|(input|override|expect)-(add|.*remove)|"
      "weights-unload|job-first-fault|first-divergence|patch|start-sweep|generate|generate-once|followAdvice|resetZoom|"
      "graph(HidePath|Overview|Fit|ZoomIn|ZoomOut)|(previous|offending|next)Element|.*-banner-close");
  const auto* tool = qobject_cast<const QToolButton*>(&button);
  if (tool && tool->defaultAction()) return isCommandInReach(tool->defaultAction()->objectName().toStdString());
  return button.isCheckable() || inReach.match(button.objectName()).hasMatch();
}

QWidget* findControl(QWidget& window, const QString& name) {
  static const QRegularExpression numbered(R"(^(.*)#(\d+)$)");
  const QRegularExpressionMatch parts = numbered.match(name);
  if (!parts.hasMatch()) return controlsNamed(window, name).value(0);
  return controlsNamed(window, parts.captured(1)).value(parts.captured(2).toInt() - 1);
}

QWidget& controlNamed(QWidget& window, const QString& name) {
  if (QWidget* control = findControl(window, name)) return *control;
  const QString last = name.section('/', -1);
  QStringList names;
  for (const QWidget* widget : widgetsOnShow(window)) names << ownName(*widget);
  names.removeDuplicates();
  std::vector<std::string> candidates;
  for (const QString& candidate : std::as_const(names)) {
    if (!candidate.isEmpty()) candidates.push_back(candidate.toStdString());
  }
  const bool isHidden = !names.contains(last) && window.findChild<QWidget*>(last) != nullptr;
  throw error("no control called \"{}\" is on show", name.toStdString())
      .withHint(isHidden ? "It is hidden. Bring up its panel first." : suggestion(last.toStdString(), candidates));
}

QString nameOfControl(QWidget& window, const QWidget& control) {
  QString name = ownName(control);
  QList<QWidget*> namesakes = controlsNamed(window, name);
  for (const QWidget* around = control.parentWidget(); around && around != &window; around = around->parentWidget()) {
    if (namesakes.size() <= 1) break;
    const QString longer = ownName(*around) + "/" + name;
    const QList<QWidget*> fewer = controlsNamed(window, longer);
    if (fewer.size() < namesakes.size() && fewer.contains(&control)) {
      name = longer;
      namesakes = fewer;
    }
  }
  const qsizetype position = namesakes.indexOf(&control);
  if (position < 0) return {};
  return position == 0 ? name : name + "#" + QString::number(position + 1);
}

QString textOfRow(const QAbstractItemView& list, const QModelIndex& row) {
  return cellsOf(list, row).join(' ').simplified();
}

QModelIndex findRow(const QAbstractItemView& list, const QString& text) {
  QModelIndex holder;
  for (const QModelIndex& row : rowsOf(list)) {
    if (cellsOf(list, row).contains(text)) return row;
    if (!holder.isValid() && textOfRow(list, row).contains(text.simplified())) holder = row;
  }
  return holder;
}

QString textOnShow(QWidget& control) {
  QStringList parts{ownText(control)};
  for (const QWidget* widget : widgetsOnShow(control)) parts << ownText(*widget);
  return parts.join(' ').simplified();
}

}  // namespace hookscope::ui
