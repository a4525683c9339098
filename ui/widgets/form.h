#pragma once

#include <QString>
#include <QStringList>

#include "core/base/error.h"
#include "ui/theme/format.h"
#include "ui/theme/icons.h"

class QAction;
class QComboBox;
class QFormLayout;
class QScrollArea;
class QToolButton;

namespace hookscope::ui {

QToolButton* iconButton(Symbol symbol, const QString& name, const QString& tooltip);
/// It leaves the wheel to the page that it is on.
QComboBox* choiceBox(const QString& name, const QStringList& choices);
/// Plain text that wraps, can be copied, and never widens its panel.
QLabel* wrappedLabel(const QString& text = {}, Tone tone = Tone::Normal);
/// Sets the text, and hides the label while there is none.
void showText(QLabel& label, const QString& text);
QLabel* heading(const QString& text);
QFormLayout* compactForm();
/// Scrolls `content` up and down, on the colour of a panel.
QScrollArea* scrolled(QWidget* content);

/// The cause and the way out, for showing beside the field at fault.
QString describe(const Error& error);

}  // namespace hookscope::ui
