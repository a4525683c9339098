#pragma once

#include <QAction>
#include <QKeySequence>
#include <QMenu>

namespace hookscope::ui {

/// Adds a menu item whose tooltip names its keys.
template <class Slot>
QAction* addCommand(QMenu& menu, const QString& name, const QString& text, const QKeySequence& keys, Slot slot) {
  QAction* action = menu.addAction(text);
  action->setObjectName(name);
  action->setShortcut(keys);
  if (!keys.isEmpty()) action->setToolTip(action->iconText() + " (" + keys.toString(QKeySequence::NativeText) + ")");
  QObject::connect(action, &QAction::triggered, action, std::move(slot));
  return action;
}

}  // namespace hookscope::ui
