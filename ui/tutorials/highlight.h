#pragma once

#include <QList>
#include <QPixmap>
#include <QPointer>
#include <QTimer>
#include <QWidget>
#include <functional>

class QAction;
class QMenu;

namespace hookscope::ui {

/// A menu as it looks when open, with the item that is meant.
struct MenuPicture {
  QPixmap pixmap;
  QPoint corner;  ///< In the window.
  QRect item;     ///< In the menu.
};

/// What a step points at.
struct Pointer {
  /// Each gives a place in the window as it is laid out now, or nothing while that is out of view.
  QList<std::function<QRect()>> places;
  QList<MenuPicture> menus;

  void add(const Pointer& other);
};

/// Scrolls the control into view. A panel's tab is pointed at with it.
Pointer pointAt(QWidget& window, QWidget& control);
/// The command's button if one is on show, else the way to it through the menus.
Pointer pointAtCommand(QWidget& window, const QAction& command);
/// The way from `menu`, open at `corner`, to an item in it or in a submenu. Empty if there is none.
Pointer pointIntoMenu(const QWidget& window, QMenu& menu, const QPoint& corner, const QAction& item);
/// The selected row of the model tree.
Pointer pointAtSelection(QWidget& window);

/// Lies over the window and rings what is pointed at. The mouse goes through it. The menus that it shows are only
/// pictures, which a click puts away.
class Highlight : public QWidget {
 public:
  explicit Highlight(QWidget& window);
  void setPointer(const Pointer& pointer);

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  void followLayout();

  Pointer pointer_;
  QList<QPointer<QWidget>> menus_;
  QList<QRect> rings_;
  QTimer tick_;
};

}  // namespace hookscope::ui
