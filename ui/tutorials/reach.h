#pragma once

#include <QString>
#include <string_view>

class QAbstractButton;
class QAbstractItemView;
class QModelIndex;
class QWidget;

/// How a tutorial names the window's controls, and which of them it may work.
namespace hookscope::ui {

/// Only what is listed here is in reach, so a new command that saves or starts a program is safe from the start.
bool isCommandInReach(std::string_view name);
bool isButtonInReach(const QAbstractButton& button);

/// A name is that of a control on show, after any of those around it: `inspector-panel/Values`. `applyFix#2` is the
/// second such. Null if there is none.
QWidget* findControl(QWidget& window, const QString& name);
/// As findControl(), but none is an Error that suggests the nearest names.
QWidget& controlNamed(QWidget& window, const QString& name);
/// A name that finds this control, or empty if it has none.
QString nameOfControl(QWidget& window, const QWidget& control);

/// The cells of a row, with a space between them.
QString textOfRow(const QAbstractItemView& list, const QModelIndex& row);
/// The first row that has a cell with this text, else the first that holds it anywhere. Invalid if there is none.
QModelIndex findRow(const QAbstractItemView& list, const QString& text);
/// What a control and those inside it show, or would when scrolled, with single spaces between the words.
QString textOnShow(QWidget& control);

}  // namespace hookscope::ui
